#include "http/src/handlers/middleware/hashing_queue.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/loop.hpp>
#include <xfuture/core/thread_pool.hpp>

namespace xf::http::detail {
namespace {

// Guessing must leave processors for the loops, and threads of the pool for files.
unsigned hashes_at_once() noexcept { return std::clamp(std::thread::hardware_concurrency() / 2, 1U, 4U); }

/// Blocks a thread that has no loop until it may compute, which no future can do inside a coroutine. It does not share
/// the loops' permits: this may be a thread of the pool, and their holders may stand behind it in the pool's line.
class plain_hashing_turn {
 public:
  plain_hashing_turn() {
    std::unique_lock guard(all_.mutex);
    all_.freed.wait(guard, [this] { return all_.left != 0; });
    --all_.left;
  }
  plain_hashing_turn(const plain_hashing_turn&) = delete;
  plain_hashing_turn& operator=(const plain_hashing_turn&) = delete;
  ~plain_hashing_turn() {
    const std::lock_guard guard(all_.mutex);
    ++all_.left;
    all_.freed.notify_one();
  }

 private:
  struct turns {
    std::mutex mutex;
    std::condition_variable freed;
    unsigned left = hashes_at_once();
  };

  static turns& of_process() {
    static turns all;
    return all;
  }

  turns& all_ = of_process();
};

}  // namespace

xfuture<bool> hashing_queue::run(unique_function<void()> hashing) const {
  const permit place = admitted_.try_acquire();
  if (!place) co_return false;
  if (!has_loop()) {
    const plain_hashing_turn turn;
    hashing();
  } else {
    static const semaphore threads(hashes_at_once());
    // The work holds the permit, so the next hash does not wait for this loop's turn.
    permit thread = co_await threads.acquire();
    xfuture<void> work = blocking([&hashing, held = std::move(thread)] { hashing(); });
    co_await std::move(work);
  }
  co_return true;
}

}  // namespace xf::http::detail
