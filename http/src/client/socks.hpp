#pragma once

#include <optional>

#include <xfuture/net/stream.hpp>

#include "http/src/client/proxy_server.hpp"

namespace xf::http::detail {

/// Asks the SOCKS proxy at the other end of `link` to connect it to the port of `where`, at `ip` or else at its name.
/// It borrows `proxy` and `where` until it ends. After a failure or a cancellation, `link` is of no more use.
xfuture<void> open_socks_tunnel(net::stream link, const proxy_server& proxy, const url& where,
                                std::optional<net::address> ip);

}  // namespace xf::http::detail
