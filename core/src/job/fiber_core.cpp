#include "core/src/job/fiber_core.hpp"

#include <cxxabi.h>

#include <cstring>
#include <utility>

#include <boost/context/detail/fcontext.hpp>

#ifndef __has_feature
#define __has_feature(feature) 0  // NOLINT(readability-identifier-naming)
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define XFUTURE_ASAN
#include <sanitizer/asan_interface.h>
#endif
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define XFUTURE_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace xf::detail {

namespace context = boost::context::detail;

struct fiber_entry {
  static void run(context::transfer_t arrival) noexcept {
    auto& fiber = *static_cast<fiber_core*>(arrival.data);
    fiber.outside_.context = arrival.fctx;
#ifdef XFUTURE_ASAN
    __sanitizer_finish_switch_fiber(nullptr, &fiber.outside_.stack_bottom, &fiber.outside_.stack_size);
#endif
    fiber.function_(fiber.argument_);
    fiber.finished_ = true;
    fiber.suspend();
  }
};

fiber_core::fiber_core(body function, void* argument, std::size_t stack_size)
    : stack_(stack_size), function_(function), argument_(argument) {
#ifdef XFUTURE_TSAN
  own_tsan_fiber_ = __tsan_create_fiber(0);
#endif
  void* const start = context::make_fcontext(stack_.bottom() + stack_.size(), stack_.size(), fiber_entry::run);
  inside_ = {start, stack_.bottom(), stack_.size(), own_tsan_fiber_};
}

fiber_core::~fiber_core() {  // NOLINT(modernize-use-equals-default): it has work under the sanitizers
#ifdef XFUTURE_TSAN
  __tsan_destroy_fiber(own_tsan_fiber_);
#endif
#ifdef XFUTURE_ASAN
  // The last frames never returned, so their red zones are still marked.
  __asan_unpoison_memory_region(stack_.bottom(), stack_.size());
#endif
}

void fiber_core::resume() noexcept {
  swap_exceptions();
  jump(outside_, inside_);
  swap_exceptions();
}

void fiber_core::suspend() noexcept { jump(inside_, outside_); }

// Whoever comes back fills `to` again, since it may come from another stack than the one that was jumped to.
void fiber_core::jump([[maybe_unused]] place& from, place& to) noexcept {
#ifdef XFUTURE_ASAN
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(finished_ ? nullptr : &fake_stack, to.stack_bottom, to.stack_size);
#endif
#ifdef XFUTURE_TSAN
  from.tsan_fiber = __tsan_get_current_fiber();
  __tsan_switch_to_fiber(to.tsan_fiber, 0);
#endif
  to.context = context::jump_fcontext(to.context, this).fctx;
#ifdef XFUTURE_ASAN
  __sanitizer_finish_switch_fiber(fake_stack, &to.stack_bottom, &to.stack_size);
#endif
}

void fiber_core::swap_exceptions() noexcept {
  static constinit thread_local void* globals = nullptr;
  if (globals == nullptr) globals = abi::__cxa_get_globals();
  const exception_state incoming = exceptions_;
  std::memcpy(static_cast<void*>(&exceptions_), globals, sizeof(exceptions_));
  std::memcpy(globals, &incoming, sizeof(incoming));
}

}  // namespace xf::detail
