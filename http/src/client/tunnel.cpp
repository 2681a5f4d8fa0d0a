#include "http/src/client/tunnel.hpp"

#include <xfuture/http/client.hpp>

#include "http/internal/access.hpp"

namespace xf::http {
namespace {

class held_connection final : public detail::counted_source {
 public:
  explicit held_connection(net::stream held) noexcept : connection(std::move(held)) {}

  net::stream connection;

 private:
  xfuture<detail::piece> read() override { return resolved(detail::piece()); }
  std::optional<std::uint64_t> size() const noexcept override { return 0; }
};

}  // namespace

body detail::tunnel_body(net::stream connection) { return access::adopt(new held_connection(std::move(connection))); }

bool detail::holds_tunnel(const body& content) noexcept {
  return dynamic_cast<held_connection*>(access::source_of(content)) != nullptr;
}

net::stream take_connection(response& switched) {
  auto* const held = dynamic_cast<held_connection*>(detail::access::source_of(switched.body()));
  if (held == nullptr) {
    throw exception(error_kind::state, "take_connection", "the response has switched no protocol, or it was taken");
  }
  net::stream taken = std::move(held->connection);
  switched.body() = {};
  return taken;
}

}  // namespace xf::http
