#pragma once

#include <memory>

#include <xfuture/http/response.hpp>

#include "http/src/balancing/upstream.hpp"

namespace xf::http::detail {

/// Relays between the client and `far`. If the server drains, a WebSocket's client is sent a close frame of 1001.
std::unique_ptr<tunnel_task> relaying_tunnel(net::stream far, bool is_websocket, clock::duration idle_timeout,
                                             load_share share);

}  // namespace xf::http::detail
