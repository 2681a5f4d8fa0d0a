#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <xfuture/http/server.hpp>

#include "http/src/listening/site_name.hpp"

namespace xf::http::detail {

/// How one listener treats the connections that come to it.
struct site {
  net::address local;
  std::optional<tls::server_context> security;
  std::vector<net::address_range> proxies;
  bool is_secure = false;  ///< by `security`, or by a listener that does TLS itself
  std::shared_ptr<site_name> name = {};
  hook<net::stream> on_connection = {};
};

}  // namespace xf::http::detail
