#include <xfuture/core/readiness.hpp>

#include <fcntl.h>
#include <poll.h>

#include <cerrno>
#include <chrono>
#include <string>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/thread_pool.hpp>

#include "core/internal/descriptor.hpp"
#include "core/internal/loop_operation.hpp"

namespace xf {
namespace detail {
namespace {

/// Resolves with whether the descriptor was ready before the deadline.
class readiness_wait : public loop_operation<bool>,
                       private descriptor_observer,
                       protected timer,
                       private loop_resource {
 public:
  readiness_wait(loop_core& home, step_wait wanted, clock::time_point deadline)
      : loop_operation(home), wanted_(wanted), deadline_(deadline) {}

  std::string describe() const final { return "descriptor " + std::to_string(wanted_.descriptor); }

 private:
  virtual int descriptor_to_watch(int given) { return given; }

  void start() noexcept final {
    try {
      if (deadline_ != clock::never) arm(deadline_);
      watch_ = loop().poller().watch(descriptor_to_watch(wanted_.descriptor), *this);
    } catch (...) {
      return fail(current_error());
    }
    loop().add(static_cast<loop_resource&>(*this));
    if (wanted_.events != io_events::writable) watch_->await(readiness::readable);
    if (wanted_.events != io_events::readable) watch_->await(readiness::writable);
  }

  void on_ready(readiness /*condition*/) noexcept override { resolve(true); }
  void on_time() noexcept override { resolve(false); }
  void on_loop_stop() noexcept final { close(); }

  void withdraw() noexcept final {
    disarm();
    unlink();
    watch_.reset();
  }

  const step_wait wanted_;
  const clock::time_point deadline_;
  descriptor_watch::pointer watch_;
};

constinit thread_local clock::rep step_waits_begun = 0;

/// The wait between two calls of a step function.
class ordered_wait final : public readiness_wait {
 public:
  explicit ordered_wait(step_wait wanted)
      : readiness_wait(loop_core::current("wait for a descriptor"), wanted, clock::never) {}

 private:
  // It watches a copy, since several may wait on one descriptor, and its owner may close it at any time.
  int descriptor_to_watch(int given) override {
    copy_ = descriptor(::fcntl(given, F_DUPFD_CLOEXEC, 0));
    if (const int number = errno; !copy_) error::from_errno("wait for " + describe(), number).raise();
    return copy_.get();
  }

  // Deadlines in the distant past fire in this same turn, and so sort the waits that are ready together.
  void on_ready(readiness /*condition*/) noexcept override {
    try {
      arm(clock::time_point::min() + clock::duration(place_in_line_));
    } catch (const std::bad_alloc&) {
      resolve(true);
    }
  }

  void on_time() noexcept override { resolve(true); }

  const clock::rep place_in_line_ = ++step_waits_begun;
  descriptor copy_;
};

// A test loop has no timer in real time, but stands still for pool work. Short polls let many waits share the pool.
xfuture<bool> wait_in_real_time(step_wait wanted, clock::duration limit) {
  constexpr int poll_milliseconds = 5;
  const int reading = wanted.events != io_events::writable ? POLLIN : 0;
  const int writing = wanted.events != io_events::readable ? POLLOUT : 0;
  const auto poll_once = [asked = pollfd{wanted.descriptor, static_cast<short>(reading | writing), 0}] {
    pollfd polled = asked;
    return ::poll(&polled, 1, poll_milliseconds) > 0;
  };
  const auto began = std::chrono::steady_clock::now();
  while (!co_await blocking(poll_once)) {
    if (this_task::token().requested()) confirm_cancel();
    if (std::chrono::steady_clock::now() - began >= limit) co_return false;
  }
  co_return true;
}

}  // namespace

any_future wait_until_ready(step_wait wanted) { return (new ordered_wait(wanted))->launch(budget_rule::ignore); }

}  // namespace detail

xfuture<bool> wait_for_descriptor(int descriptor, io_events events, clock::duration limit) {
  constexpr std::string_view operation = "wait for a descriptor";
  detail::loop_core* const home = detail::this_thread.loop;
  if (home == nullptr) return failed<bool>(detail::loop_core::missing(operation));
  if (descriptor < 0) return failed<bool>(error(error_kind::argument, operation, "it is negative"));
  if (detail::this_thread.virtual_time != nullptr) return detail::wait_in_real_time({descriptor, events}, limit);
  auto* const operation_on_loop = new detail::readiness_wait(*home, {descriptor, events}, clock::after(limit));
  return operation_on_loop->launch(detail::budget_rule::ignore);
}

}  // namespace xf
