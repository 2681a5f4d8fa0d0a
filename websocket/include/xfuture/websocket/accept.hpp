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
///
/// When that time has passed, the handler is
/// - given the same time again if it has received another of the messages from before;
/// - cancelled if no `receive`, send, `closed()` or `close()` of its own has told it of the close;
/// - cancelled if it is still in a wait from before the close, as the writer in `gather(reader, writer)` is;
/// - cancelled if it waits only for the members of a `with_group` from before the close, whatever they are doing;
/// - otherwise taken to be cleaning up, and looked at again after the same time.
///
/// A future that it first awaits after the close counts as cleaning up, even if that began earlier. To end sooner, also
/// wait for `closed()`. A send that ends `closed` because the peer has left is not logged. To write a handler as a job,
/// return `xf::spawn([peer] { ... })` from it.
using handler = unique_function<xfuture<void>(socket)>;

struct accept_options {
  std::vector<std::string> subprotocols = {};  ///< the first of these that the client offers is chosen, if there is one
  /// The pages that may connect beside those of the request's own host, such as "https://example.com", or "*" for all.
  /// A client that sends no `Origin` is not a browser, and is let in.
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
///
/// The 426 is for a request with no upgrade to "websocket" or a version other than 13, and the 400 for one that is not
/// a GET or has a bad key. The response's `on_finished` runs when the socket has ended. A socket counts against the
/// server's `max_connections`, or in HTTP/2 against `max_streams`. At a shutdown's deadline, the handlers that are left
/// are cancelled.
http::response accept(const http::request& incoming, handler serve, const accept_options& options = {});

}  // namespace xf::websocket
