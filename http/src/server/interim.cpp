#include "http/internal/interim.hpp"

#include <xfuture/core/loop.hpp>

#include "http/internal/access.hpp"
#include "http/src/server/server_connection.hpp"

namespace xf::http {

void detail::send_interim(const request& incoming, int status, headers fields) {
  const request_data& data = access::data_of(incoming);
  if (!data.connection.valid()) return;
  xf::detail::loop_core& home = net::detail::core_of(data.connection).loop();
  auto send = [transport = data.connection, number = data.number, status, kept = std::move(fields)] {
    auto* const served = dynamic_cast<server_connection*>(net::detail::core_of(transport).observer());
    if (served != nullptr) served->send_interim(number, status, kept);
  };
  if (home.is_current()) return send();
  static_cast<void>(loop_handle(counted<xf::detail::loop_core>(&home)).spawn(std::move(send)));
}

void request::send_early_hints(http::headers fields) const { detail::send_interim(*this, 103, std::move(fields)); }

}  // namespace xf::http
