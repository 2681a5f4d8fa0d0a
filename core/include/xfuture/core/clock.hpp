#pragma once

#include <chrono>

namespace xf {

/// The monotonic clock of every deadline. Any thread. On the thread of a test loop it shows that loop's virtual time.
struct clock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<clock>;
  static constexpr bool is_steady = true;

  /// A deadline that never passes.
  static constexpr time_point never = time_point::max();

  static time_point now() noexcept;

  /// `now() + delay`, or `never` if that would overflow.
  static time_point after(duration delay) noexcept {
    const time_point start = now();
    return delay >= never - start ? never : start + delay;
  }
};

}  // namespace xf
