#pragma once

#include <chrono>
#include <utility>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/loop.hpp>

namespace xf::postgres::detail {

/// The server lives in real time, also when a test loop does not. So its deadlines are counted in this.
inline clock::time_point real_now() noexcept {
  return clock::time_point(std::chrono::steady_clock::now().time_since_epoch());
}

inline clock::time_point real_after(clock::duration delay) noexcept {
  const clock::time_point start = real_now();
  return delay >= clock::never - start ? clock::never : start + delay;
}

/// A request to cancel that came while a wait was succeeding must not start the next step.
inline void stop_if_cancelled() {
  if (this_task::token().requested()) confirm_cancel();
}

/// A loop on a thread of its own, which is started on first use.
loop_handle shared_loop();

/// Calls `start`, which returns a future, now if this thread has a loop, and otherwise on the shared one.
template <class Start>
auto on_a_loop(Start start) {
  return has_loop() ? start() : shared_loop().spawn(std::move(start));
}

}  // namespace xf::postgres::detail
