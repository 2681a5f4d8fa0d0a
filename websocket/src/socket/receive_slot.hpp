#pragma once

#include <optional>

#include <xfuture/core/future.hpp>
#include <xfuture/websocket/message.hpp>

namespace xf::websocket::detail {

using received = std::optional<message>;

/// The receive that an idle socket waits in. It is no operation and owns nothing but its future's state, so whoever
/// cancels it ends it on the spot: the loop and the canceller both try to claim the state, and a message that loses
/// stays with its giver. For the socket's loop.
class receive_slot : private xf::detail::cancel_hook {
 public:
  receive_slot() noexcept
      : cancel_hook([](cancel_hook& self) noexcept {
          static_cast<receive_slot&>(self).state_->end(future_state::cancelled);
        }) {}

  bool waits() const noexcept { return state_ != nullptr && !state_->done(); }

  /// Only when none waits.
  xfuture<received> begin() {
    if (state_ != nullptr) vacate().release_promise();
    state_ = new xf::detail::state<received>(future_state::pending);
    state_->add_hook(*this);
    return xf::detail::access::adopt(state_);
  }

  /// Returns whether a receive took `value`, which is otherwise left alone. Listeners may begin the next one.
  bool give(received& value) noexcept {
    if (state_ == nullptr) return false;
    xf::detail::state<received>& target = vacate();
    const bool won = target.claim();
    if (won) target.publish(target.store_value(std::move(value)));
    target.release_promise();
    return won;
  }

 private:
  xf::detail::state<received>& vacate() noexcept {
    state_->remove_hook(*this);
    return *std::exchange(state_, nullptr);
  }

  xf::detail::state<received>* state_ = nullptr;
};

}  // namespace xf::websocket::detail
