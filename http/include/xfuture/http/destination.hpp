#pragma once

#include <cstdint>
#include <string>

namespace xf::http {

/// What a client leaves with a request for its middleware, for `req.get<http::destination>()`: the server that the call
/// was made to. A target that is only a path does not say that, since it is the client's `base_url` that does.
struct destination {
  std::string host;  ///< an IPv6 address has no brackets
  std::uint16_t port = 0;
};

}  // namespace xf::http
