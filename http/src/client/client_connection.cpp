#include "http/src/client/client_connection.hpp"

#include "http/src/client/connection_pool.hpp"
#include "http/src/client/h1_client_connection.hpp"

namespace xf::http::detail {

client_connection::client_connection() noexcept
    : coarse_timer([](coarse_timer& self) noexcept { static_cast<client_connection&>(self).close(); }) {}

void client_connection::report(load now) noexcept {
  if (origin_ != nullptr) origin_->place(*this, now != load::full, now == load::idle);
}

void client_connection::leave_pool() noexcept {
  if (origin_ != nullptr) std::exchange(origin_, nullptr)->remove(*this);
}

std::vector<std::string> offered_protocols(const client_options& /*options*/) { return {"http/1.1"}; }

client_connection& make_connection(net::stream connected, const client_options& options) {
  return *new h1_client_connection(std::move(connected), options.max_head_size);
}

}  // namespace xf::http::detail
