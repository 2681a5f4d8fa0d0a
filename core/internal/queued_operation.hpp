#pragma once

#include <utility>

#include "core/internal/loop_operation.hpp"
#include "core/internal/wait_queue.hpp"

namespace xf::detail {

/// An operation on an object that lives on a loop. It is a handle of the object, and stands in one of its
/// `wait_queue`s from its start to its report. An override of `on_cancel` must report before it returns.
template <class T, class Core, class Waiter>
class queued_operation : public loop_operation<T>, public Waiter {
 protected:
  explicit queued_operation(Core& object) : loop_operation<T>(object.loop()), core_(&object) {}

  Core& core() const noexcept { return *core_; }
  void withdraw() noexcept override { waiter::unlink(); }

 private:
  // The caller may hold a lock that this operation's listener needs, since its own call has nothing to do with it.
  bool leave_if_cancelled() noexcept final {
    if (!this->cancel_requested()) return false;
    this->loop().operations().postpone_listeners([this] { this->on_cancel(); });
    return true;
  }

  counted<Core> core_;
};

/// Calls `action(core)` on the loop of `core`, and resolves. It carries a call that never waits, such as a close, from
/// another thread.
template <class Core, class Action>
class command_operation final : public loop_operation<void> {
 public:
  command_operation(Core& object, Action action)
      : loop_operation(object.loop()), core_(&object), action_(std::move(action)) {}

 private:
  void start() noexcept override {
    action_(*core_);
    resolve();
  }
  void withdraw() noexcept override {}

  counted<Core> core_;
  Action action_;
};

}  // namespace xf::detail
