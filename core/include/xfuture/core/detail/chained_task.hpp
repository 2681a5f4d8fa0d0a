#pragma once

#include <string>

#include <xfuture/core/detail/follower.hpp>
#include <xfuture/core/detail/task_base.hpp>

namespace xf::detail {

/// Lets a bridge be made before a base class that needs its state.
template <class T>
struct bridge_holder {
  template <class Operation>
  explicit bridge_holder(Operation* operation) : held(operation) {}

  bridge<T> held;
};

/// A task without a coroutine frame, which compilers that cannot be trusted with coroutines can also instantiate.
/// Each step ends either in `await` or in a report to the bridge.
template <class T>
class chained_task : private bridge_holder<T>, public task_base, public pooled {
 public:
  chained_task() : bridge_holder<T>(this), task_base(bridge_access::base_of(out()).target(), resume) {}
  virtual ~chained_task() = default;

  /// What dumps show it as. With nothing, they show only what it waits for.
  virtual std::string describe() const { return {}; }

  /// Ends set-up. Call it before the first step.
  xfuture<T> future() noexcept {
    xfuture<T> made = out().future();
    out().ready();
    return made;
  }

 protected:
  bridge<T>& out() noexcept { return this->held; }

  /// Runs `step()` once `awaited`, a member, has ended: at once if it has, and otherwise on the loop.
  void await(const any_future& awaited, cancellation policy = cancellation::forward) noexcept {
    if (awaited.done()) return step();
    try {
      wait_for(*access::state_of(awaited), policy);
    } catch (...) {
      awaited.cancel();
      out().fail(current_error());
    }
  }

  virtual void step() noexcept = 0;
  /// Instead of `step()`, with the awaited future still pending.
  virtual void on_broken_wait() noexcept { out().fail(broken_wait_error()); }

 private:
  static void resume(work& self) noexcept {
    auto& task = static_cast<chained_task&>(self);
    task.end_wait();
    task.take_broken_wait() ? task.on_broken_wait() : task.step();
  }
};

}  // namespace xf::detail
