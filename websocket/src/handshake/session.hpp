#pragma once

#include <xfuture/websocket/accept.hpp>

#include "websocket/src/socket/terms.hpp"

namespace xf::websocket::detail {

/// The tunnel that runs `serve` on a socket, closes that with 1001 once `draining` is requested or else as `serve`
/// ended, and lasts until both have ended.
http::tunnel make_session(handler serve, socket_terms terms, token draining);

}  // namespace xf::websocket::detail
