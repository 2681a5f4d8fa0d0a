#pragma once

#include <cstdint>

#include <xfuture/core/detail/waiter.hpp>

#include "core/internal/postponed_listeners.hpp"

namespace xf::detail {

/// The operations that wait for one thing of one object, in the order of their calls. The object only says what it can
/// do for a waiter, and the queue keeps these rules for it:
///
/// - A waiter that has been asked to cancel takes nothing, and holds up nobody behind it.
/// - Listeners, and so users' code, run only between two steps. A call that one of them makes is served at once.
/// - A call to serve from inside a step makes the outer call go on, and never nests.
///
/// It owns no waiter, and must outlive the listeners that it runs. It is for its object's loop, or for whoever holds
/// its object's `monitor`.
template <class Waiter>
class wait_queue {
 public:
  wait_queue() noexcept = default;

  bool empty() const noexcept { return waiters_.empty(); }
  bool is_first(const Waiter& candidate) noexcept { return waiters_.front() == &candidate; }
  /// A waiter leaves by unlinking itself.
  void push_back(Waiter& newcomer) noexcept { waiters_.push_back(newcomer); }

  /// The waiter whose turn it is, or null. Those before it that have been cancelled leave here.
  Waiter* next() noexcept {
    waiter* first = waiters_.front();
    while (first != nullptr && first->leave_if_cancelled()) first = waiters_.front();
    return static_cast<Waiter*>(first);
  }

  /// Calls `step` with the waiter whose turn it is, again and again, until that returns false: it has to wait.
  template <class Step>
  void serve(Step step) noexcept {
    repeat([&] {
      Waiter* const first = next();
      return first != nullptr && step(*first);
    });
  }

  /// Calls `step` with every waiter. It is for waiters that take nothing, and so cannot be in each other's way.
  template <class Step>
  void serve_each(Step step) noexcept {
    repeat([&] {
      list<waiter> unvisited;
      unvisited.splice(waiters_);
      while (waiter* each = unvisited.pop_front()) {
        waiters_.push_back(*each);
        if (!each->leave_if_cancelled()) step(static_cast<Waiter&>(*each));
      }
      return false;
    });
  }

 private:
  enum class activity : std::uint8_t { idle, serving, called_again };

  template <class Step>
  void repeat(Step step) noexcept {
    if (activity_ != activity::idle) {
      activity_ = activity::called_again;
      return;
    }
    for (bool goes_on = true; goes_on && !empty();) {
      with_listeners_after([&] {
        activity_ = activity::serving;
        goes_on = step() || activity_ == activity::called_again;
        activity_ = activity::idle;
      });
    }
  }

  list<waiter> waiters_;
  activity activity_ = activity::idle;
};

}  // namespace xf::detail
