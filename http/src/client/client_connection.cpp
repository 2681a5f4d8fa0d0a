#include "http/src/client/client_connection.hpp"

#include <xfuture/tls/session.hpp>

#include "http/src/client/connection_pool.hpp"
#include "http/src/client/h1_client_connection.hpp"
#include "http/src/client/h2_client_connection.hpp"

namespace xf::http::detail {

client_connection::client_connection() noexcept
    : coarse_timer([](coarse_timer& self) noexcept { static_cast<client_connection&>(self).close(); }) {}

void client_connection::report(load now) noexcept {
  if (origin_ != nullptr) origin_->place(*this, now != load::full, now == load::idle);
}

void client_connection::leave_pool() noexcept {
  if (origin_ != nullptr) std::exchange(origin_, nullptr)->remove(*this);
}

http2_mode mode_for(const url& where, const url* proxy, bool upgrades, const client_options& options) noexcept {
  // Without TLS there is no tunnel, and so it is the proxy that reads the request.
  if (proxy != nullptr && !where.secure()) return http2_mode::off;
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
  if (mode == http2_mode::prior_knowledge || (secured && secured->alpn() == "h2")) {
    return *new h2_client_connection(std::move(connected), options.max_head);
  }
  return *new h1_client_connection(std::move(connected), options.max_head);
}

}  // namespace xf::http::detail
