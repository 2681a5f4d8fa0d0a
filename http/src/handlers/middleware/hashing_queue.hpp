#pragma once

#include <cstddef>

#include <xfuture/core/function.hpp>
#include <xfuture/core/future.hpp>
#include <xfuture/core/semaphore.hpp>

namespace xf::http::detail {

/// A bounded line for computing passwords' hashes. All lines of the process share a few threads. Any thread.
class hashing_queue {
 public:
  /// Calls `hashing` on the blocking pool, or at once on a thread that has no loop. Gives false, and calls nothing, if
  /// the line is full. Cancelling leaves the line, and waits for a call that has begun.
  xfuture<bool> run(unique_function<void()> hashing) const;

 private:
  static constexpr std::size_t places = 64;  // for those that run, and those that wait

  semaphore admitted_{places};
};

}  // namespace xf::http::detail
