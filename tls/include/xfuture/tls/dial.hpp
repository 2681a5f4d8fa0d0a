#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/net/stream.hpp>
#include <xfuture/tls/context.hpp>

namespace xf::tls {

struct dial_options {
  clock::duration timeout = std::chrono::seconds(30);  ///< for connecting and the handshake together
  std::optional<client_context> context = {};          ///< without one, the system's authorities and no resumption
  std::string server_name = {};        ///< the name or IP address to verify; if empty, the target's host
  std::vector<std::string> alpn = {};  ///< the protocols to offer, the most wanted first
  net::stream_options stream = {};
};

/// Like `net::dial`, followed by a handshake that verifies the server. On this thread's loop.
/// Failing or cancelling, at any stage, closes the socket before the future ends.
xfuture<net::stream> dial(std::string_view target, const dial_options& options = {});
xfuture<net::stream> dial(const net::address& target, const dial_options& options = {});

}  // namespace xf::tls
