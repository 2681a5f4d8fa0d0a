#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/http/client.hpp>
#include <xfuture/http/handler.hpp>
#include <xfuture/net/address_range.hpp>
#include <xfuture/net/resolver.hpp>
#include <xfuture/tls/context.hpp>

namespace xf::http {

enum class balancing : std::uint8_t {
  round_robin,
  fewest_in_flight,  ///< a request counts until its answer's body, or its tunnel, has ended
};

/// Sizes and times must be positive, apart from `failure_pause`.
struct proxy_options {
  /// URLs such as "http://10.0.0.1:9001", whose path is put before each request's, or "unix:PATH".
  std::vector<std::string> upstreams = {};
  balancing balance = balancing::round_robin;
  /// The peers whose `Forwarded`, `X-Forwarded-*` and `X-Real-IP` fields go on. Those of any other are dropped.
  std::vector<net::address_range> trusted_peers = {};
  bool rewrite_host = false;  ///< whether `Host` names the upstream, in place of what the client asked for
  std::optional<xf::tls::client_context> tls = {};  ///< for HTTPS upstreams; without one, the system's authorities
  std::optional<net::resolver> resolver = {};
  http2_mode http2 = http2_mode::negotiated;  ///< with the upstreams; gRPC without TLS needs `prior_knowledge`

  clock::duration connect_timeout = std::chrono::seconds(5);  ///< for the name, the connection and TLS
  clock::duration head_timeout = std::chrono::seconds(60);    ///< from the request's end to that of the answer's head
  clock::duration body_timeout = std::chrono::seconds(60);    ///< while an upstream neither takes nor gives a body
  clock::duration idle_timeout = std::chrono::seconds(60);    ///< of a connection in the pool
  clock::duration tunnel_timeout = std::chrono::hours(1);     ///< while nothing passes through a tunnel
  clock::duration failure_pause = std::chrono::seconds(10);   ///< how long an upstream that has failed is skipped
  std::size_t max_connections = 10'000;  ///< from one loop to one upstream; further requests wait for one
};

/// A reverse proxy, which streams both ways. It may be called on any loops at once, and uses the caller's.
/// An upstream's failure is a 502, 503 or 504, or else breaks the answer's body. Cancelling reaches the upstream.
/// Throws an `argument` error that names a bad option.
handler proxy(const proxy_options& options);

}  // namespace xf::http
