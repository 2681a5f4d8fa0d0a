#pragma once

#include <string>
#include <utility>

#include <xfuture/core/detail/chained_task.hpp>
#include <xfuture/core/detail/timer.hpp>

// Each of these uses a timer of the calling thread's loop, and fails with `state` if the thread has none.
// Such a thread makes the call inside `xf::run`.
namespace xf {
namespace detail {

error deadline_passed() noexcept;

/// Cancels its source at a deadline, and lasts until the source has ended.
template <class T>
class deadline_guard final : public chained_task<T>, private timer {
 public:
  explicit deadline_guard(xfuture<T> source) : source_(std::move(source)) {}

  void start(clock::time_point deadline) noexcept {
    try {
      arm(deadline);
    } catch (...) {
      failure_ = current_error();
      source_.cancel();
    }
    this->await(source_);
  }

 private:
  std::string describe() const override { return "timeout"; }

  void on_time() noexcept override {
    if (source_.cancel()) failure_ = deadline_passed();
  }

  void step() noexcept override {
    disarm();
    if (failure_ && gave_up()) {
      this->out().fail(*failure_);
    } else {
      forward_ending(source_, this->out());
    }
  }

  bool gave_up() const noexcept {
    if (source_.state() != future_state::failed) return source_.state() != future_state::resolved;
    return access::state_of(source_)->read_error().is(error_kind::cancelled);
  }

  xfuture<T> source_;
  std::optional<error> failure_;
};

}  // namespace detail

/// Resolves at `deadline`. Cancelling, from any thread, ends it on the loop's next turn.
xfuture<void> sleep_until(clock::time_point deadline);
inline xfuture<void> sleep(clock::duration delay) { return sleep_until(clock::after(delay)); }

/// Ends as `source` does. At `deadline` it cancels `source` and waits for it to end: if the source then gives up, this
/// fails with `timeout`, and if it still resolves, this gives its value. Cancelling reaches `source`.
template <class T>
xfuture<T> timeout(xfuture<T> source, clock::time_point deadline) {
  if (source.done()) return source;
  auto* guard = new detail::deadline_guard<T>(std::move(source));
  xfuture<T> future = guard->future();
  guard->start(deadline);
  return future;
}
template <class T>
xfuture<T> timeout(xfuture<T> source, clock::duration limit) {
  return timeout(std::move(source), clock::after(limit));
}

/// The form of `any_future::wait` for coroutines. It never cancels `awaited`: cancelling, like `stop`, makes it resolve
/// with `wait_status::cancelled`.
xfuture<wait_status> wait(any_future awaited, clock::time_point deadline = clock::never, const token& stop = {});

}  // namespace xf
