#pragma once

#include <xfuture/http/body.hpp>
#include <xfuture/net/stream.hpp>

namespace xf::http::detail {

/// An empty body that holds `connection` for `take_connection`.
body tunnel_body(net::stream connection);
bool holds_tunnel(const body& content) noexcept;

}  // namespace xf::http::detail
