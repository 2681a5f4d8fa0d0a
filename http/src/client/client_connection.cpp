#include "http/src/client/client_connection.hpp"

#include <xfuture/tls/session.hpp>

#include "http/src/client/connection_pool.hpp"
#include "http/src/client/h1_client_connection.hpp"
#include "http/src/client/h2_client_connection.hpp"

namespace xf::http::detail {

client_connection::client_connection() noexcept
    : coarse_timer([](coarse_timer& self) noexcept { static_cast<client_connection&>(self).close(); }) {
  set_background(true);
}

void client_connection::report(load now) noexcept {
  if (origin_ != nullptr) origin_->place(*this, now != load::full, now == load::idle);
}

void client_connection::leave_pool() noexcept {
  if (origin_ != nullptr) std::exchange(origin_, nullptr)->remove(*this);
}

http2_mode mode_for(const url& where, const proxy_server* proxy, bool upgrades,
                    const client_options& options) noexcept {
  if (proxy != nullptr && proxy->reads_requests_to(where)) return http2_mode::off;
  // Few servers that speak HTTP/2 take an extended CONNECT, and only a connection that is made would tell.
  if (options.http2 == http2_mode::negotiated && (upgrades || !where.secure())) return http2_mode::off;
  return options.http2;
}

std::vector<std::string> offered_protocols(http2_mode mode) {
  std::vector<std::string> offer;
  if (mode != http2_mode::off) offer.emplace_back("h2");
  if (mode != http2_mode::prior_knowledge) offer.emplace_back("http/1.1");
  return offer;
}

client_connection& make_connection(net::stream connected, http2_mode mode, const client_options& options) {
  const std::optional<tls::session> secured = tls::session_of(connected);
  net::detail::stream_core& core = net::detail::core_of(connected);
  client_connection* made = nullptr;
  if (mode == http2_mode::prior_knowledge || (secured && secured->alpn() == "h2")) {
    made = new h2_client_connection(std::move(connected), options.max_head);
  } else {
    made = new h1_client_connection(std::move(connected), options.max_head);
  }
  made->stream_core_ = &core;
  made->peer_ = core.peer();
  made->born_ = core.loop().now();
  return *made;
}

}  // namespace xf::http::detail
