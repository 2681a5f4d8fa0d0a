#pragma once

#include "http/src/client/call_state.hpp"

namespace xf::http::detail {

/// The one in the options, or else the one that this thread's clients share.
const net::resolver& resolver_of(const client_options& options);

/// Makes a connection on which `request` can be sent, through `proxy` unless that is null.
/// It borrows its arguments until it ends, and keeps the phase up to date. Unless it resolves, it leaves no socket.
xfuture<net::stream> connect_to(call_state& request, const proxy_server* proxy, http2_mode mode);

}  // namespace xf::http::detail
