#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include <xfuture/core/detail/work.hpp>

#include "core/internal/brief_spin.hpp"

namespace xf::detail {

/// A queue of work, and the threads that are started to run it. Any thread. Make it with `std::make_shared`.
class pool_threads : public std::enable_shared_from_this<pool_threads> {
 public:
  enum class when_idle : bool { stay, end };

  pool_threads(std::size_t most_threads, when_idle policy) noexcept : most_threads_(most_threads), when_idle_(policy) {}

  /// The threads end with the last user, whose `leave` waits until they have emptied the queue and ended.
  void enter() noexcept;
  void leave() noexcept;

  /// Returns false if the last user has left. Throws if there is no thread and none can be started.
  bool push(work& item);
  /// Returns false if `item` is not in the queue.
  bool take_back(work& item) noexcept;

  bool owns_this_thread() const noexcept;

 private:
  void add_thread();
  void serve() noexcept;
  bool sleep(std::unique_lock<std::mutex>& guard, brief_spin& spin);
  void retire(std::unique_lock<std::mutex>& guard);

  const std::size_t most_threads_;
  const when_idle when_idle_;
  std::mutex mutex_;
  std::condition_variable woken_;
  list<work> queue_;
  std::vector<std::thread> threads_;
  std::thread retired_;  // the last one to end for lack of work, which joins the one before it
  std::size_t users_ = 0;
  std::size_t sleepers_ = 0;              // those for whom there is no wake-up yet
  std::atomic<std::size_t> wake_ups_{0};  // written under the lock
};

}  // namespace xf::detail
