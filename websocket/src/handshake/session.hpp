#pragma once

#include <xfuture/websocket/accept.hpp>

#include "websocket/src/socket/settings.hpp"

namespace xf::websocket::detail {

/// The tunnel that runs `serve` on a socket, closes that with 1001 at a shutdown or else as `serve` ended, and lasts
/// until both have ended.
std::unique_ptr<http::detail::tunnel_task> make_session(handler serve, socket_settings settings);

}  // namespace xf::websocket::detail
