#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/net/stream.hpp>
#include <xfuture/tls/context.hpp>

// Each of these starts TLS on `plain`, from any thread, and gives a stream with the same loop, peer and options.
// It takes `plain` over: use no other copy of that handle afterwards. It fails with `state` if `plain` has unread
// plaintext, or a pending send or receive. Failing or cancelling closes `plain` before the future ends.
//
// Every TLS stream, also one that was dialled or that a listener gave, ends in this way:
// - After `shutdown_write()` the other direction stays open, in TLS 1.2 too.
// - `close()` fails only if bytes of the program were lost.
// - After an end without close_notify, receives give what was decrypted and then fail with `io`, and sending is over.
//   After a damaged record or an alert, the same happens with `protocol`.
// - A TLS 1.3 client that has sent and never received waits in `close()` until the server's system has acknowledged
//   everything, or until the server's ticket has come and a second has passed. Otherwise a late ticket would reset the
//   connection and discard the rest.
namespace xf::tls {

struct accept_options {
  clock::duration timeout = std::chrono::seconds(10);  ///< for the whole handshake
  std::vector<std::string> alpn = {};                  ///< if not empty, replaces the context's list
};

/// As the server. A client's hello that has already come does not count as plaintext.
xfuture<net::stream> accept(net::stream plain, const server_context& context, const accept_options& options = {});

struct connect_options {
  clock::duration timeout = std::chrono::seconds(10);  ///< for the whole handshake
  std::optional<client_context> context = {};          ///< without one, the system's authorities and no resumption
  std::string server_name = {};        ///< the name or IP address to verify; if empty, the peer's IP address
  std::vector<std::string> alpn = {};  ///< the protocols to offer, the most wanted first
};

/// As the client. It verifies the server as `tls::dial` does. `plain` may itself be a TLS stream, here and in `accept`.
xfuture<net::stream> connect(net::stream plain, const connect_options& options = {});

}  // namespace xf::tls
