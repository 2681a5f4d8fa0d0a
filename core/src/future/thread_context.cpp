#include <xfuture/core/detail/thread_context.hpp>

#include <chrono>
#include <thread>

#include <xfuture/core/clock.hpp>
#include <xfuture/core/detail/spin_lock.hpp>

namespace xf {

constinit thread_local detail::thread_context detail::this_thread;

void detail::backoff::pause() noexcept {
  constexpr unsigned spins = 64;
  constexpr unsigned yields = 256;
  if (rounds_ >= yields) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  } else if (++rounds_ > spins) {
    std::this_thread::yield();
  }
}

clock::time_point clock::now() noexcept {
  if (const time_point* simulated = detail::this_thread.virtual_time) return *simulated;
  return time_point(std::chrono::steady_clock::now().time_since_epoch());
}

}  // namespace xf
