#include "http/src/handlers/middleware/hashing_queue.hpp"

#include <algorithm>
#include <thread>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/loop.hpp>
#include <xfuture/core/thread_pool.hpp>

namespace xf::http::detail {
namespace {

// Guessing must leave processors for the loops, and threads of the pool for files.
const semaphore& hashing_threads() {
  static const semaphore threads(std::clamp(std::thread::hardware_concurrency() / 2, 1U, 4U));
  return threads;
}

}  // namespace

xfuture<bool> hashing_queue::run(unique_function<void()> hashing) const {
  const permit place = admitted_.try_acquire();
  if (!place) co_return false;
  if (!has_loop()) {
    const permit thread = hashing_threads().acquire().get();
    hashing();
  } else {
    // The work holds the permit, so the next hash does not wait for this loop's turn.
    permit thread = co_await hashing_threads().acquire();
    xfuture<void> work = blocking([&hashing, held = std::move(thread)] { hashing(); });
    co_await std::move(work);
  }
  co_return true;
}

}  // namespace xf::http::detail
