#pragma once

#include "http/src/client/proxy_server.hpp"

namespace xf::http::detail {

/// The one in the options, or else the one that this thread's clients share.
const net::resolver& resolver_of(const client_options& options);

/// Makes a connection on which requests to `where` can be sent, through `proxy` unless that is null.
/// It borrows its arguments until it ends, and keeps `phase` up to date. Unless it resolves, it leaves no socket.
xfuture<net::stream> connect_to(const url& where, const proxy_server* proxy, http2_mode mode,
                                const client_options& options, request_phase& phase);

}  // namespace xf::http::detail
