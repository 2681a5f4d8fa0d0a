#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include <xfuture/net/stream.hpp>

// What a balancer sends first on a connection to tell whose it is: the PROXY protocol, in versions 1 and 2.
namespace xf::http::detail {

struct proxy_header {
  std::size_t size;
  std::optional<net::address> client;  ///< none for the balancer's own connection, or one that is not over IP
};

/// Nothing if more has to come. Throws a `protocol` error if `input` cannot begin with such a header.
std::optional<proxy_header> parse_proxy_header(std::string_view input);

/// Takes the header from a stream that nobody else has yet, and makes its client the stream's peer.
xfuture<void> take_proxy_header(net::stream accepted);

}  // namespace xf::http::detail
