#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/http/client.hpp>
#include <xfuture/websocket/socket.hpp>

namespace xf::websocket {

struct connect_options {
  http::headers headers = {};                       ///< for the handshake, such as `Authorization` or `Origin`
  std::vector<std::string> subprotocols = {};       ///< to offer, the most wanted first
  std::optional<xf::tls::client_context> tls = {};  ///< without one, the system's authorities; not beside `client`
  /// Makes the handshake, with its own TLS context, proxy, cookies and loops. Without one, a default client does.
  std::optional<http::client> client = {};
  clock::duration timeout = std::chrono::seconds(30);  ///< until the socket is open
  // As in `accept_options`.
  websocket::compression compression = websocket::compression::off;
  std::size_t max_message = detail::default_max_message;
  clock::duration ping_interval = std::chrono::seconds(30);
  clock::duration ping_timeout = std::chrono::seconds(30);
  clock::duration close_timeout = std::chrono::seconds(30);
};

/// Opens a socket to a "ws://" or "wss://" URL, on this thread's loop or on one of `client`. It borrows nothing and
/// follows no redirect. Cancelling works in every phase, and closes the connection.
/// It uses a stream of HTTP/2 only if `client` has `http2_mode::prior_knowledge`, and otherwise a connection of
/// HTTP/1.1. With a `client` on a runtime, a thread that has no loop can block on each call.
xfuture<socket> connect(std::string_view url, const connect_options& options = {});

/// The status with which a server refused the handshake, if that is why `connect` failed.
std::optional<int> refusal_status(const error& failure) noexcept;

}  // namespace xf::websocket
