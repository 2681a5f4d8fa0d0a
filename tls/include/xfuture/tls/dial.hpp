#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/net/dial.hpp>
#include <xfuture/tls/context.hpp>

namespace xf::tls {

struct dial_options {
  clock::duration timeout = std::chrono::seconds(30);  ///< for the whole dial, the handshake included
  std::optional<client_context> context = {};          ///< without one, the system's authorities and no resumption
  std::string server_name = {};        ///< the name or IP address to verify; if empty, the target's host
  std::vector<std::string> alpn = {};  ///< the protocols to offer, the most wanted first
  net::stream_options stream = {};
  // As in `net::dial_options`.
  std::optional<net::resolver> resolver = {};
  clock::duration attempt_delay = std::chrono::milliseconds(250);
  std::function<void(net::dial_phase)> on_phase = {};
};

/// Like `net::dial`, followed by a handshake that verifies the server. On this thread's loop.
/// Failing or cancelling, at any stage, closes the socket before the future ends.
/// A host name is also sent as SNI. An IP address is not sent, and must be among the certificate's addresses. A
/// wildcard in the certificate stands for one whole label, which may have an underscore.
xfuture<net::stream> dial(std::string_view target, const dial_options& options = {});
xfuture<net::stream> dial(const net::address& target, const dial_options& options = {});
/// With a callback, on the terms of `net::dial`.
canceller dial(std::string_view target, const dial_options& options, net::dial_callback done);

}  // namespace xf::tls
