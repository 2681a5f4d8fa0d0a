#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include <xfuture/http/request.hpp>
#include <xfuture/http/response.hpp>
#include <xfuture/websocket/socket.hpp>

namespace xf::websocket {

/// Serves one socket. It is called on the connection's loop, and kept until its future ends. The socket is then closed,
/// with 1011 and a line in the log if that future failed. It is cancelled at the end of a shutdown, or if the socket
/// has been closed for `close_timeout` and it neither takes the messages from before nor has begun to clean up.
using handler = unique_function<xfuture<void>(socket)>;

struct accept_options {
  std::vector<std::string> subprotocols = {};  ///< the first of these that the client offers is chosen
  /// The pages that may connect beside those of the request's own host, such as "https://example.com", or "*" for all.
  std::vector<std::string> origins = {};
  websocket::compression compression = websocket::compression::off;
  std::size_t max_message = detail::default_max_message;     ///< that it receives, also once inflated; up to 1 GiB
  clock::duration ping_interval = std::chrono::seconds(30);  ///< of silence before a ping; zero for no pings
  clock::duration ping_timeout = std::chrono::seconds(30);   ///< of silence after it, before the socket is aborted
  clock::duration close_timeout = std::chrono::seconds(30);  ///< for the closing handshake, and see `handler`
};

/// The response that makes a WebSocket of `incoming`, in HTTP/1.1 or HTTP/2, and then runs `serve`. It is a 426 or a
/// 400 if the request is no valid handshake, and a 403 if its origin may not connect. A server's shutdown closes the
/// socket with 1001. Any thread. Throws an `argument` error for an empty handler or a bad option.
http::response accept(const http::request& incoming, handler serve, const accept_options& options = {});

}  // namespace xf::websocket
