#include "http/src/client/h2_request.hpp"

#include "http/internal/websocket_key.hpp"
#include "http/src/client/h2_client_connection.hpp"
#include "http/src/h1/response_parser.hpp"
#include "http/src/h1/writer.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/target.hpp"

namespace xf::http::detail {

request_wire& h2_request::open(h2_client_connection& connection, const outgoing_head& head, wire_observer& observer) {
  auto made = std::make_unique<h2_request>(connection, head.method, observer);
  made->begin(head);
  return *made.release();
}

h2_request::h2_request(h2_client_connection& connection, std::string_view method, wire_observer& observer) noexcept
    : stream(connection, 0),
      connection_(connection),
      observer_(&observer),
      method_(method),
      follows_an_answer_(connection.has_served()) {}

void h2_request::begin(const outgoing_head& head) {
  const std::string_view host = head.fields.get("host").value_or(head.where.authority());
  if (!is_authority(host)) throw exception(error_kind::argument, "write a request", "the host is invalid");
  if (connection_.over()) return reset(NGHTTP2_REFUSED_STREAM);

  if (method_ == "GET" && !head.body.has_body() && h1::offers_upgrade(head.fields)) {
    std::string_view choices = head.fields.get("upgrade").value_or("");
    upgrade_ = std::make_unique<upgrade>(upgrade{head.where, head.fields, std::string(trim(take_until(choices, ',')))});
    if (const auto key = head.fields.get(websocket_key_field)) upgrade_->key = *key;
    upgrade_->fields.erase(websocket_key_field);
    return wake();
  }
  list_fields(method_, head.where, head.fields);
  if (head.body.kind == h1::framing_kind::length) fields().add_length(head.body.length);
  send_head(head.body.has_body() || method_ == "CONNECT");
}

void h2_request::list_fields(std::string_view method, const url& where, const headers& given) {
  h2::field_list& list = new_fields();
  list.add(":method", method);
  list.add(":authority", given.get("host").value_or(where.authority()));
  if (method_ != "CONNECT") {
    list.add(":scheme", where.secure() ? "https" : "http");
    list.add(":path", where.target());
  }
  if (upgrade_ != nullptr) list.add(":protocol", upgrade_->protocol);
  list.add_all(given, known::host);
}

void h2_request::send_upgrade() {
  if (!connection_.has_peer_settings()) return connection_.await_settings(*this);
  if (!connection_.allows_extended_connect()) {
    throw exception(error_kind::unsupported, "", "the server cannot switch protocols over HTTP/2");
  }
  list_fields("CONNECT", upgrade_->where, upgrade_->fields);
  send_head(true);
  upgrade_->was_sent = true;
}

bool h2_request::on_head(const h2::field_block& block) {
  answer_began_ = true;
  connection_.note_answer();
  // Interim heads that come together share the limit.
  heads_too_large_ = heads_too_large_ || block.too_large() || heads_.size() > connection_.head_limit();
  if (!heads_too_large_) block.append_response_head(heads_);
  return !block.status().starts_with('1');
}

void h2_request::advance() noexcept {
  follow_input();
  if (observer_ != nullptr) observer_->on_wire_event();
  if (observer_ != nullptr || !closed() || has_tunnel()) return;
  free_place();
  delete this;
}

bool h2_request::flushed() noexcept {
  if (lost_output()) return false;
  if (finished() && unsent() == 0) return true;
  wake_when_sent();
  return false;
}

std::optional<incoming_head> h2_request::read_head(bool /*with_reason*/) {
  if (upgrade_ != nullptr && !upgrade_->was_sent && !closed()) send_upgrade();
  if (heads_too_large_) throw exception(error_kind::protocol, "the answer is malformed", "the head is too large");
  if (heads_.empty()) {
    if (!closed()) return std::nullopt;
    if (met_other_protocol()) throw exception(error_kind::protocol, "", "the server does not speak HTTP/2");
    why_closed().raise();
  }

  h1::response_head parsed;
  const std::string_view method = upgrade_ != nullptr ? "CONNECT" : method_;
  const h1::verdict verdict = h1::response_parser().parse(heads_.view(), method, connection_.head_limit(), parsed);
  if (!verdict.complete()) throw exception(error_kind::protocol, "the answer is malformed", verdict.reason);

  std::optional<incoming_head> head(std::in_place);
  head->status = parsed.status;
  headers_access::append(head->fields, parsed.fields);
  head->version = version_code::http_2;
  head->starts_tunnel = parsed.starts_tunnel;
  if (parsed.body.kind == h1::framing_kind::length || !parsed.body.has_body()) {
    head->size = parsed.body.length;
  } else if (peer_finished() && received() == 0 && !has_trailers()) {
    head->size = 0;
  }
  heads_.consume(parsed.size);
  if (upgrade_ != nullptr && head->starts_tunnel) present_as_switch(*head);
  return head;
}

void h2_request::present_as_switch(incoming_head& head) const {
  head.status = 101;
  head.fields.add("Connection", "Upgrade");
  head.fields.add("Upgrade", upgrade_->protocol);
  if (upgrade_->key) head.fields.set(websocket_accept_field, websocket_proof(*upgrade_->key));
}

// The data that came before a fault is given first.
incoming_piece h2_request::read_body() {
  incoming_piece piece{take_data(), peer_finished() && !trailers_too_large()};
  open_window(piece.data.size());
  if (!piece.data.empty()) return piece;
  if (trailers_too_large())
    throw exception(error_kind::protocol, "the body is malformed", "the trailers are too large");
  if (input_is_cut()) throw exception(xf::error(error_kind::protocol, "", "the body was cut short", why_closed()));
  return piece;
}

bool h2_request::met_other_protocol() const noexcept {
  return !connection_.has_peer_settings() && connection_.failure() && connection_.failure()->is(error_kind::protocol);
}

request_fate h2_request::fate() const noexcept {
  if (answer_began_ || !closed() || met_other_protocol()) return request_fate::unknown;
  const bool connection_ended = close_code() == ended_with_session;
  if (close_code() == NGHTTP2_REFUSED_STREAM || (connection_ended && !began())) return request_fate::not_processed;
  const bool was_dead = connection_ended && follows_an_answer_ && !why_closed().is(error_kind::timeout);
  return was_dead ? request_fate::met_dead_connection : request_fate::unknown;
}

bool h2_request::break_off() noexcept {
  if (!has_tunnel()) reset(NGHTTP2_CANCEL);
  return true;
}

void h2_request::release() noexcept {
  observer_ = nullptr;
  break_off();
  wake();
  if (closed()) free_place();
}

void h2_request::free_place() noexcept {
  if (!std::exchange(holds_place_, false)) return;
  connection_.request_ended(close_code() == NGHTTP2_CANCEL && !peer_finished());
}

}  // namespace xf::http::detail
