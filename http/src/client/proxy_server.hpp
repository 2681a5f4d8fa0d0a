#pragma once

#include <xfuture/http/client.hpp>

#include "http/internal/url.hpp"

namespace xf::http::detail {

enum class proxy_protocol : std::uint8_t { http, socks4, socks5 };

/// A forward proxy that a client goes through.
struct proxy_server {
  /// Reads it as curl does. Throws an `argument` error that says what is wrong, and never shows the password.
  static proxy_server parse(std::string_view text);

  /// Whether it gets the request itself, in the absolute form, and is not asked for a tunnel.
  bool reads_requests_to(const url& where) const noexcept {
    return protocol == proxy_protocol::http && !where.secure();
  }
  /// Asks the proxy at the other end of `link` to connect it to the port of `where`, at `ip` or else at its name.
  /// It borrows what it is given until it ends. After a failure or a cancellation, `link` is of no more use.
  xfuture<void> open_tunnel(net::stream link, const url& where, std::optional<net::address> ip,
                            const client_options& options) const;

  url address;              ///< secure if the proxy itself speaks TLS
  std::string socket_path;  ///< if not empty, the Unix socket that stands in for the address
  std::string user;
  std::string password;
  proxy_protocol protocol = proxy_protocol::http;
  bool resolves_names = true;  ///< if not, the client looks a name up and gives the proxy an address
};

}  // namespace xf::http::detail
