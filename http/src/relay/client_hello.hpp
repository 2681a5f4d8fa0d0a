#pragma once

#include <string>
#include <string_view>

#include <xfuture/net/stream.hpp>

// The name in the first message of a TLS handshake (RFC 8446, section 4.1.2), for a relay that takes no part in it.
namespace xf::http::detail {

struct client_hello {
  std::string taken;        ///< the bytes that have been read, which the upstream must get
  std::string server_name;  ///< empty if there is none, or this is not TLS
};

/// `message` is the whole of it, without the headers of its records. Empty if it has no name or is malformed.
std::string_view server_name_in(std::string_view message) noexcept;

/// Fails if the client leaves first, or its message is too long.
xfuture<client_hello> read_client_hello(net::stream client);

}  // namespace xf::http::detail
