#include "http/src/content/heavy_work.hpp"

#include <algorithm>
#include <map>
#include <thread>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/semaphore.hpp>
#include <xfuture/core/thread_pool.hpp>
#include <xfuture/core/time.hpp>

#include "http/internal/offloaded_work.hpp"

namespace xf::http::detail {
namespace {

struct peer_lines {
  xf::mutex for_a_turn;
  xf::mutex for_the_pool;
  std::size_t users = 0;
};

using lines_by_peer = std::map<const memory_account*, peer_lines>;

thread_local lines_by_peer lines_on_this_loop;
constinit thread_local std::size_t work_since_last_turn = 0;

// A peer has lines only while some of its work waits or runs.
class lines_of_peer {
 public:
  explicit lines_of_peer(const account_handle& account)
      : entry_(lines_on_this_loop.try_emplace(account ? &account->of_peer() : nullptr).first) {
    ++entry_->second.users;
  }
  lines_of_peer(const lines_of_peer&) = delete;
  lines_of_peer& operator=(const lines_of_peer&) = delete;
  ~lines_of_peer() {
    if (--entry_->second.users == 0) lines_on_this_loop.erase(entry_);
  }

  const peer_lines* operator->() const noexcept { return &entry_->second; }

 private:
  lines_by_peer::iterator entry_;
};

const semaphore& places_in_the_pool() {
  static const semaphore places(std::clamp(std::thread::hardware_concurrency(), 4U, 16U));
  return places;
}

}  // namespace

void count_work(std::size_t cost) noexcept { work_since_last_turn += cost; }

bool is_turn_over() noexcept {
  return work_since_last_turn >= work_in_a_turn && xf::detail::this_thread.loop != nullptr;
}

// A timer, since a task that yields can come round hundreds of times between two polls.
xfuture<void> wait_for_turn(account_handle account) {
  const offloaded_work shown;
  const lines_of_peer lines(account);
  const permit first_in_line = co_await lines->for_a_turn.lock();
  co_await xf::sleep({});
  work_since_last_turn = 0;
}

xfuture<void> run_off_loop(account_handle account, heavy_function function, on_half_close queued) {
  if (xf::detail::this_thread.loop == nullptr) co_return function(token());
  offloaded_work shown;
  shown.set_reading(queued == on_half_close::drop);
  const lines_of_peer lines(account);
  const permit first_in_line = co_await lines->for_the_pool.lock();
  const permit place = co_await places_in_the_pool().acquire();
  shown.set_reading(false);
  co_await blocking([&function](const token& stop) { function(stop); });
}

xfuture<void> run_heavy(account_handle account, std::size_t cost, heavy_function function) {
  if (cost > work_in_a_turn) co_return co_await run_off_loop(std::move(account), std::move(function));
  if (is_turn_over()) co_await wait_for_turn(std::move(account));
  count_work(cost);
  function(token());
}

}  // namespace xf::http::detail
