#pragma once

#include <cstddef>
#include <vector>

#include <xfuture/core/detail/state.hpp>

#include "core/internal/timers.hpp"

namespace xf::websocket::detail {

class socket_core;

/// Cancels a handler that a closed socket has left waiting for something else. It spares one that works through the
/// messages from before, and the clean-up of one that has learnt of the close.
class handler_watch final : private xf::detail::coarse_timer, public xf::detail::pooled {
 public:
  /// When the socket closes, and before anyone has been told. Both must outlast it.
  handler_watch(socket_core& closed, xf::detail::state_base& handler, clock::duration patience);

 private:
  void on_time() noexcept;
  bool is_in_an_earlier_wait() const;

  socket_core& socket_;
  xf::detail::state_base& handler_;
  const clock::duration patience_;
  const std::vector<xf::detail::cancel_ref> earlier_waits_;
  std::size_t unreceived_;
};

}  // namespace xf::websocket::detail
