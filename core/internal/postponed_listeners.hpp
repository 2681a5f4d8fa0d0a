#pragma once

#include <utility>

#include <xfuture/core/detail/state.hpp>
#include <xfuture/core/detail/thread_context.hpp>

namespace xf::detail {

/// Keeps the listeners of futures that have ended, and so users' code, from running in the middle of other work.
class postponed_listeners {
 public:
  /// Calls `action`. The futures that it ends do so at once, but their listeners wait for `run`.
  template <class Action>
  void collect(Action action) noexcept {
    const bool was_in_listener = std::exchange(this_thread.in_listener, true);
    swap_with_thread();
    action();
    swap_with_thread();
    this_thread.in_listener = was_in_listener;
  }

  /// Inside another listener, they run when that one has returned.
  void run() noexcept {
    if (first_ != nullptr) state_base::notify(*std::exchange(first_, nullptr), *last_);
  }

 private:
  void swap_with_thread() noexcept {
    std::swap(first_, this_thread.first_completed);
    std::swap(last_, this_thread.last_completed);
  }

  state_base* first_ = nullptr;
  state_base* last_ = nullptr;
};

/// Calls `action`, and only then the listeners of the futures that it has ended.
template <class Action>
void with_listeners_after(Action action) noexcept {
  if (this_thread.in_listener) return action();  // they already wait, for whoever set that
  postponed_listeners listeners;
  listeners.collect(std::move(action));
  listeners.run();
}

}  // namespace xf::detail
