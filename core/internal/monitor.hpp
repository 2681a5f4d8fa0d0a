#pragma once

#include <memory>
#include <mutex>

#include "core/internal/wait_queue.hpp"

namespace xf::detail {

/// An object with waiters that belongs to no loop. A lock guards its `wait_queue`s, so any thread can join, serve and
/// cancel at once. It is born with one handle, and lives until its handles and its waiters have gone.
class monitor : public pooled {
 public:
  monitor(const monitor&) = delete;
  monitor& operator=(const monitor&) = delete;
  virtual ~monitor() = default;

 protected:
  /// Holds the lock. At its end it serves whoever can now be served, unlocks, and only then reports to them.
  class guard {
   public:
    explicit guard(monitor& locked) noexcept : monitor_(locked) {
      monitor_.lock_.lock();
      if (std::exchange(monitor_.overdue_, false)) monitor_.serve();
    }
    guard(const guard&) = delete;
    guard& operator=(const guard&) = delete;
    ~guard();

   private:
    monitor& monitor_;
  };

  monitor() noexcept = default;

  /// Puts `newcomer` at the end of `queue`. If the budget is spent, it has its place at once, but is served only by the
  /// loop's next turn or by the next call on this object.
  template <class Waiter>
  void join(wait_queue<Waiter>& queue, std::unique_ptr<Waiter> newcomer, const char* purpose) {
    bridge_base& out = newcomer->out();
    if (adopt(*newcomer, purpose)) {
      const guard locked(*this);
      queue.push_back(*newcomer.release());
    } else {
      const std::lock_guard locked(lock_);
      queue.push_back(*newcomer.release());
      overdue_ = true;
    }
    out.end_setup(nullptr);
  }
  /// The same for a new `Waiter(args...)`, whose future it returns.
  template <class Waiter, class... Args>
  auto wait_in(wait_queue<Waiter>& queue, const char* purpose, Args&&... args) {
    auto newcomer = std::make_unique<Waiter>(std::forward<Args>(args)...);
    auto future = newcomer->future();
    join(queue, std::move(newcomer), purpose);
    return future;
  }

  /// Under the lock: takes a waiter out of its queue, to be reported to after the unlock. It returns true, as a step
  /// of `wait_queue::serve` does that has served its waiter.
  bool complete(monitor_waiter& served, future_state ending) noexcept {
    served.unlink();
    served.ending_ = ending;
    completed_.push_back(served);
    return true;
  }
  template <class Waiter>
  void complete_all(wait_queue<Waiter>& queue, future_state ending) noexcept {
    queue.serve([&](Waiter& each) { return complete(each, ending); });
  }

  /// Under the lock: completes every waiter whose turn has come.
  virtual void serve() noexcept = 0;
  /// Under the lock: the last handle has gone, so nothing else will end the waits.
  virtual void on_last_handle() noexcept = 0;

 private:
  friend class monitor_waiter;
  friend void retain(monitor& shared) noexcept;
  friend void release(monitor& shared) noexcept;
  class deferred_serve;

  /// Returns whether the budget lets the waiter be served now.
  bool adopt(monitor_waiter& newcomer, const char* purpose);
  void drop_owner() noexcept;

  use_count handles_;
  use_count owners_;  // each waiter, and all handles together
  list<waiter> completed_;
  spin_lock lock_;
  bool overdue_ = false;  // a waiter has joined without a `serve`
};

}  // namespace xf::detail
