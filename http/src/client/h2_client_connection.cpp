#include "http/src/client/h2_client_connection.hpp"

#include <algorithm>

#include "http/src/client/h2_request.hpp"

namespace xf::http::detail {
namespace {

// However many a server allows. Until it has said how many, nghttp2 assumes 100.
constexpr std::size_t most_streams = 256;

}  // namespace

h2_client_connection::h2_client_connection(net::stream connected, std::size_t head_limit)
    : session(std::move(connected), {h2::role::client, head_limit, most_streams}),
      head_limit_(head_limit),
      liveness_(io().loop(), *this) {
  io().loop().add(static_cast<loop_resource&>(*this));
}

request_wire& h2_client_connection::open(const outgoing_head& head, wire_observer& observer) {
  request_wire& opened = h2_request::open(*this, head, observer);
  liveness_.note_request(requests_++ == 0);
  report_load();
  return opened;
}

bool h2_client_connection::usable() const noexcept {
  return !over() && !liveness_.lost() && io().accepts_output() && !io().input_over() &&
         nghttp2_session_check_request_allowed(library()) != 0;
}

void h2_client_connection::close() noexcept {
  retired_ = true;
  turn_soon();
  leave_pool();
}

void h2_client_connection::await_settings(h2::turn& asking) noexcept {
  if (!asking.linked()) awaiting_settings_.push_back(asking);
}

bool h2_client_connection::allows_extended_connect() const noexcept {
  return nghttp2_session_get_remote_settings(library(), NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL) == 1;
}

void h2_client_connection::request_ended(bool gave_up) noexcept {
  --requests_;
  if (!retired_) liveness_.note_request_ended(gave_up, requests_ == 0);
  report_load();
}

void h2_client_connection::report_load() noexcept {
  if (retired_) return;
  if (!usable()) return close();
  if (liveness_.in_doubt()) return report(load::full);
  const std::size_t allowed = nghttp2_session_get_remote_settings(library(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  if (requests_ == 0) return report(load::idle);
  report(requests_ < std::min(allowed, most_streams) ? load::has_room : load::full);
}

void h2_client_connection::settle() noexcept {
  if (has_peer_settings()) wake_all(awaiting_settings_);
  if (!over() && io().input_over()) end(std::nullopt);
  report_load();
  if (!retired_ || has_streams()) return;
  // A server that takes nothing would keep the GOAWAY, and so this, for its whole write timeout.
  if (!over() && io().accepts_output() && io().room() != 0) return go_away();
  io().close();
  loop_resource::unlink();
  delete this;
}

}  // namespace xf::http::detail
