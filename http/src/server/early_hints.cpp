#include <xfuture/core/loop.hpp>

#include "http/internal/access.hpp"
#include "http/src/server/server_connection.hpp"

namespace xf::http {

void request::send_early_hints(http::headers fields) const {
  if (!data().connection.valid()) return;
  xf::detail::loop_core& home = net::detail::core_of(data_->connection).loop();
  auto send = [transport = data_->connection, number = data_->number, hints = std::move(fields)] {
    auto* const served = dynamic_cast<detail::server_connection*>(net::detail::core_of(transport).observer());
    if (served != nullptr) served->send_early_hints(number, hints);
  };
  if (home.is_current()) return send();
  static_cast<void>(loop_handle(detail::counted<xf::detail::loop_core>(&home)).spawn(std::move(send)));
}

}  // namespace xf::http
