#pragma once

#include <initializer_list>

#include <xfuture/core/detail/counted.hpp>
#include <xfuture/core/future.hpp>

namespace xf {
namespace detail {
class signal_queue;
void retain(signal_queue& queue) noexcept;
void release(signal_queue& queue) noexcept;
}  // namespace detail

/// Catches POSIX signals for as long as a copy of it lives or a `next()` is pending. Every set that names a signal gets
/// it, on any loops, and when the last of them goes, the signal's earlier disposition is back.
/// It belongs to the loop of the thread that makes it, and is a copyable handle for any thread.
class signal_set {
 public:
  /// Throws a `state` error if the thread has no loop, and an `argument` error if there is no signal in the list, or
  /// one that cannot be caught.
  explicit signal_set(std::initializer_list<int> numbers);
  // Never moved from, so that no handle is ever empty.
  signal_set(const signal_set&) noexcept = default;
  signal_set& operator=(const signal_set&) noexcept = default;
  ~signal_set() = default;

  /// Resolves with the number of the oldest signal that no earlier call has had. Up to 32 arrivals of each signal are
  /// remembered between waits. Cancelling loses none. Ends `closed` when the loop stops.
  xfuture<int> next() const;

 private:
  detail::counted<detail::signal_queue> queue_;
};

/// Catches one signal from now until it arrives or the wait is cancelled. Fails where `signal_set` would throw.
/// Between two such waits the signal is not caught, so use a `signal_set` in a loop.
xfuture<int> signal(int number);

}  // namespace xf
