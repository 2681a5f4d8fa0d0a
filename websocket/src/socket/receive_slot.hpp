#pragma once

#include <optional>

#include <xfuture/core/future.hpp>
#include <xfuture/websocket/message.hpp>

#include "net/internal/loop_object.hpp"

namespace xf::websocket::detail {

using received = std::optional<message>;

/// The receive that an idle socket waits in. It behaves as a `loop_operation` does, in a fraction of the memory: it
/// counts as a handle of its socket, and a request to cancel it goes to the loop, where alone it ends.
/// For the socket's loop.
class receive_slot : private xf::detail::cancel_hook, private xf::detail::work {
 public:
  explicit receive_slot(net::detail::loop_object& socket) noexcept
      : cancel_hook([](cancel_hook& self) noexcept {
          auto& slot = static_cast<receive_slot&>(self);
          slot.socket_.loop().post(slot);
        }),
        work([](work& self) noexcept { static_cast<receive_slot&>(self).cancel(); }),
        socket_(socket) {}

  bool waits() const noexcept { return state_ != nullptr; }

  /// Only when none waits.
  xfuture<received> begin() {
    state_ = new xf::detail::state<received>(future_state::pending);
    state_->add_hook(*this);
    socket_.add_handle();
    return xf::detail::access::adopt(state_);
  }

  /// Returns whether a receive took `value`, which is otherwise left alone. Listeners may begin the next one.
  bool give(received& value) noexcept {
    if (!waits() || state_->requested()) return false;
    xf::detail::state<received>& target = vacate();
    target.claim();
    target.publish(target.store_value(std::move(value)));
    target.release_promise();
    return true;
  }

  /// No message will come any more.
  void finish() noexcept {
    received nothing;
    if (waits() && !give(nothing)) cancel();
  }

 private:
  void cancel() noexcept {
    xf::detail::state<received>& target = vacate();
    target.end(future_state::cancelled);
    target.release_promise();
  }

  xf::detail::state<received>& vacate() noexcept {
    xf::detail::state<received>& target = *std::exchange(state_, nullptr);
    target.remove_hook(*this);
    if (target.requested()) socket_.loop().retract(*this);
    socket_.drop_handle();
    return target;
  }

  net::detail::loop_object& socket_;
  xf::detail::state<received>* state_ = nullptr;
};

}  // namespace xf::websocket::detail
