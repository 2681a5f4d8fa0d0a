#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

#include <xfuture/net/listener.hpp>
#include <xfuture/tls/context.hpp>

namespace xf::tls {

struct listen_options {
  clock::duration handshake_timeout = std::chrono::seconds(10);
  /// How many handshakes may be under way, or finished and not yet accepted. Further connections wait in the backlog.
  /// An `http::server` has no such option, since its handshakes count against `max_connections`.
  std::size_t max_handshakes = 1024;
  int backlog = 4096;       ///< how many connections the system holds
  bool reuse_port = false;  ///< lets other listeners that also ask for it share the port
  net::stream_options stream = {};
};

/// Like `net::listen`, but the listener delivers only streams whose handshake has finished. A failed handshake
/// disturbs nothing, and is logged as `info`, once a second at most, unless the peer only left. Closing aborts the
/// handshakes that are under way.
net::listener listen(const net::address& where, const server_context& context, const listen_options& options = {});
/// `where` is what `net::address::parse` reads.
net::listener listen(std::string_view where, const server_context& context, const listen_options& options = {});

}  // namespace xf::tls
