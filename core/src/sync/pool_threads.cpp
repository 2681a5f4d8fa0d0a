#include "core/src/sync/pool_threads.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include <xfuture/core/error.hpp>

namespace xf::detail {
namespace {
constexpr std::chrono::seconds longest_idle{1};
constinit thread_local const pool_threads* pool_of_this_thread = nullptr;
}  // namespace

void pool_threads::enter() noexcept {
  const std::lock_guard guard(mutex_);
  ++users_;
}

void pool_threads::leave() noexcept {
  std::vector<std::thread> ending;
  {
    const std::lock_guard guard(mutex_);
    if (--users_ != 0) return;
    ending.swap(threads_);
  }
  woken_.notify_all();
  for (std::thread& thread : ending) thread.get_id() == std::this_thread::get_id() ? thread.detach() : thread.join();
  if (retired_.joinable()) retired_.join();
}

bool pool_threads::push(work& item) {
  std::unique_lock guard(mutex_);
  if (users_ == 0) return false;
  if (sleepers_ == 0 && threads_.size() < most_threads_) add_thread();
  queue_.push_back(item);
  if (sleepers_ == 0) return true;
  --sleepers_;
  ++wake_ups_;
  guard.unlock();
  woken_.notify_one();
  return true;
}

bool pool_threads::take_back(work& item) noexcept {
  const std::lock_guard guard(mutex_);
  const bool queued = item.linked();
  item.unlink();
  return queued;
}

bool pool_threads::owns_this_thread() const noexcept { return pool_of_this_thread == this; }

// With at least one thread, a shortage only makes the work wait longer.
void pool_threads::add_thread() {
  try {
    threads_.emplace_back([self = shared_from_this()] { self->serve(); });
  } catch (const std::system_error& failure) {
    if (threads_.empty()) throw exception(error::from_errno("start a pool's thread", failure.code().value()));
  } catch (const std::bad_alloc&) {
    if (threads_.empty()) throw;
  }
}

void pool_threads::serve() noexcept {
  pool_of_this_thread = this;
  brief_spin spin;
  std::unique_lock guard(mutex_);
  do {
    while (work* item = queue_.pop_front()) {
      guard.unlock();
      item->run(*item);
      guard.lock();
    }
  } while (sleep(guard, spin));
  if (users_ != 0) retire(guard);
}

// False if the thread is to end.
bool pool_threads::sleep(std::unique_lock<std::mutex>& guard, brief_spin& spin) {
  const auto has_news = [this] { return wake_ups_ != 0 || users_ == 0; };
  ++sleepers_;
  if (when_idle_ == when_idle::stay) {
    guard.unlock();
    spin.until([this] { return wake_ups_.load(std::memory_order_relaxed) != 0; });
    guard.lock();
    woken_.wait(guard, has_news);
  } else {
    woken_.wait_for(guard, longest_idle, has_news);
  }
  if (wake_ups_ == 0) {
    --sleepers_;
    return false;
  }
  --wake_ups_;
  return true;
}

void pool_threads::retire(std::unique_lock<std::mutex>& guard) {
  const auto own = std::ranges::find(threads_, std::this_thread::get_id(), &std::thread::get_id);
  std::thread earlier = std::exchange(retired_, std::move(*own));
  threads_.erase(own);
  guard.unlock();
  if (earlier.joinable()) earlier.join();
}

}  // namespace xf::detail
