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
namespace xf::tls {

struct accept_options {
  clock::duration timeout = std::chrono::seconds(10);  ///< for the whole handshake
  std::vector<std::string> alpn = {};                  ///< if not empty, replaces the context's list
};

/// As the server.
xfuture<net::stream> accept(net::stream plain, const server_context& context, const accept_options& options = {});

struct connect_options {
  clock::duration timeout = std::chrono::seconds(10);  ///< for the whole handshake
  std::optional<client_context> context = {};          ///< without one, the system's authorities and no resumption
  std::string server_name = {};        ///< the name or IP address to verify; if empty, the peer's IP address
  std::vector<std::string> alpn = {};  ///< the protocols to offer, the most wanted first
};

/// As the client.
xfuture<net::stream> connect(net::stream plain, const connect_options& options = {});

}  // namespace xf::tls
