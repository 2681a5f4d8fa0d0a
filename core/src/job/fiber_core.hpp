#pragma once

#include <cstddef>

#include "core/src/job/stack.hpp"

namespace xf::detail {

/// The bare switch between stacks, which also keeps exceptions and the sanitizers right. For one thread.
/// It may be destroyed only before it has started or after it has finished.
class fiber_core {
 public:
  using body = void (*)(void* argument) noexcept;

  fiber_core(body function, void* argument, std::size_t stack_size);
  fiber_core(const fiber_core&) = delete;
  fiber_core& operator=(const fiber_core&) = delete;
  ~fiber_core();

  /// Runs it up to its next `suspend`, or its end.
  void resume() noexcept;
  /// From its stack, or from that of a fiber that it has resumed.
  void suspend() noexcept;
  bool finished() const noexcept { return finished_; }

 private:
  friend struct fiber_entry;

  /// Where a switch goes.
  struct place {
    void* context = nullptr;
    const void* stack_bottom = nullptr;
    std::size_t stack_size = 0;
    void* tsan_fiber = nullptr;
  };

  /// The exceptions that are being handled or thrown, as the Itanium C++ ABI keeps them for each thread.
  struct exception_state {
    void* caught = nullptr;
    unsigned uncaught = 0;
  };

  void jump(place& from, place& to) noexcept;
  void swap_exceptions() noexcept;

  stack stack_;
  body function_;
  void* argument_;
  place inside_;
  place outside_;
  exception_state exceptions_;
  void* own_tsan_fiber_ = nullptr;
  bool finished_ = false;
};

}  // namespace xf::detail
