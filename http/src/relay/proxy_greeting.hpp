#pragma once

#include <string>

#include <xfuture/http/tcp_relay.hpp>

// The headers of the PROXY protocol. Each is empty for the version `none`.
namespace xf::http::detail {

/// For a connection that `client` has made to `server`.
std::string proxy_greeting(proxy_protocol_version version, const net::address& client, const net::address& server);
/// For one of the relay's own.
std::string proxy_greeting(proxy_protocol_version version);

}  // namespace xf::http::detail
