#pragma once

#include <atomic>
#include <mutex>

#include <xfuture/core/detail/work.hpp>

#include "core/internal/postponed_listeners.hpp"

namespace xf::detail {

/// Operations give way to the loop while this much of the budget is left, and so before other awaits do. Only a pending
/// operation can be cancelled, and a task whose budget always ran out at some other await would never meet one.
inline constexpr int operation_reserve = 16;

/// Whether the running code has done so much without waiting that its next operation must not end at once.
inline bool must_give_way() noexcept { return this_thread.budget <= operation_reserve && this_thread.may_suspend(); }

/// A loop's operations that have been called and have not started. They start in that order, from the loop's queue or
/// just before a later call takes effect, so nothing ever overtakes them.
///
/// A call on the loop's thread waits here when it `must_give_way()`. Of other threads' calls only those on WebSockets
/// and hubs do, since a publication on the loop has to come after them. The others go through the loop's inbox: to
/// start one inside an unrelated call would take away the bytes that `stream::buffer()` has shown to the caller.
class operation_queue : private work {
 public:
  explicit operation_queue(loop_core& owner) noexcept : work(take_turn), loop_(owner) {}

  /// Any thread. Returns false if the loop has stopped, and otherwise `start` is sure to run.
  bool push(work& start) noexcept;

  /// Starts all that wait. On the loop. No listener runs inside it, so the caller may hold locks.
  void start_all() noexcept {
    if (filled_.load(std::memory_order_relaxed)) start_waiting();
  }

  /// Calls `action` now, and the listeners of the futures that it ends from the loop's queue. On the loop.
  template <class Action>
  void postpone_listeners(Action action) noexcept {
    if (starting_) return action();
    listeners_.collect(std::move(action));
    const std::lock_guard guard(mutex_);
    ask_for_turn();
  }

 private:
  /// Under the lock. Returns false if the loop has stopped.
  bool ask_for_turn() noexcept;
  static void take_turn(work& self) noexcept;
  void start_waiting() noexcept;

  loop_core& loop_;
  std::mutex mutex_;
  list<work> waiting_;
  bool turn_requested_ = false;
  std::atomic<bool> filled_{false};

  postponed_listeners listeners_;  // until its next turn
  bool starting_ = false;
};

}  // namespace xf::detail
