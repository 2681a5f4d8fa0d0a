#pragma once

#include <memory>

#include <xfuture/core/detail/waiter.hpp>

namespace xf::detail {

/// Keeps waiters in the order of their arrival, on any threads. A derived class decides whose turn has come.
class waiting_room : public pooled {
 public:
  waiting_room(const waiting_room&) = delete;
  waiting_room& operator=(const waiting_room&) = delete;
  virtual ~waiting_room() = default;

  /// Puts `newcomer` at the end of `line`, from where a cancellation takes it. If the budget is spent, it has its place
  /// at once, but is served only by the loop's queue or by the next visit to this room.
  void join(list<waiter>& line, std::unique_ptr<waiter> newcomer, const char* purpose);

 protected:
  /// Holds the lock. At its end it serves whoever can now be served, unlocks, and only then reports to them.
  class visit {
   public:
    explicit visit(waiting_room& room) noexcept : room_(room) {
      room_.lock_.lock();
      if (std::exchange(room_.overdue_, false)) room_.serve(served);
    }
    visit(const visit&) = delete;
    visit& operator=(const visit&) = delete;
    ~visit();

    list<waiter> served;

   private:
    waiting_room& room_;
  };

  waiting_room() noexcept = default;

  /// Under the lock: dismisses every waiter whose turn has come.
  virtual void serve(list<waiter>& served) noexcept = 0;
  /// The last handle has gone, so nothing else will end the waits.
  virtual void abandon() noexcept = 0;

  static void dismiss(waiter& leaving, future_state ending, list<waiter>& served) noexcept {
    leaving.unlink();
    leaving.ending_ = ending;
    served.push_back(leaving);
  }
  static void dismiss_all(list<waiter>& line, future_state ending, list<waiter>& served) noexcept {
    while (waiter* first = line.front()) dismiss(*first, ending, served);
  }

 private:
  friend class waiter;
  friend void retain(waiting_room& room) noexcept;
  friend void release(waiting_room& room) noexcept;
  class later_visit;

  void withdraw(waiter& cancelled) noexcept;
  void let_go() noexcept;

  use_count handles_;
  use_count keepers_;  // each waiter, and all handles together
  spin_lock lock_;
  bool overdue_ = false;  // a waiter has joined without a `serve`
};

}  // namespace xf::detail
