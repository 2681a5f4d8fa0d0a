#include "http/src/server/h2_exchange.hpp"

#include <xfuture/core/log.hpp>

#include "http/internal/status_error.hpp"
#include "http/src/server/dispatch.hpp"
#include "http/src/server/h2_connection.hpp"

namespace xf::http::detail {

h2_exchange::h2_exchange(h2_connection& connection, std::int32_t id) noexcept
    : stream(connection, id), connection_(connection), intake_(*this, connection.owner().options()) {}

bool h2_exchange::on_head(const h2::field_block& block) {
  head_ = block.request_head();
  protocol_.append(block.protocol());
  if (!block.states_priority()) share_connection();
  head_too_large_ = block.too_large();
  path_is_absolute_ = !block.path().starts_with('/') && is_absolute_target(block.path());
  return true;
}

void h2_exchange::advance() noexcept {
  if (!closed() && !has_head()) return await_head(connection_.owner().options().head_timeout);
  if (!closed() && !head_.empty()) {
    if (!connection_.admit(*this)) return;
    begin();
  }
  if (responder_ != nullptr && lost_output()) responder_->abandon(why_closed());
  intake_.feed();
  follow_input();
  if (responder_ != nullptr) continue_responding();
  if (closed() && !handling_ && !intake_.is_open() && !has_tunnel()) delete this;
}

void h2_exchange::begin() noexcept {
  try {
    serve();
  } catch (...) {
    log(log_level::error, "a request was dropped", xf::detail::current_error().message());
    reset(NGHTTP2_INTERNAL_ERROR);
  }
  head_.clear();
}

h1::verdict h2_exchange::judge(h1::request_head& head) const noexcept {
  if (path_is_absolute_) return h1::refusal(400, ":path is not a path");
  const h1::verdict verdict = h1::request_parser().parse(head_.view(), connection_.owner().head_limits(), head);
  return verdict.complete() && head_too_large_ ? h1::refusal(431, "the head is too large") : verdict;
}

void h2_exchange::serve() {
  worker& owner = connection_.owner();
  h1::request_head head;
  if (const h1::verdict verdict = judge(head); !verdict.complete()) return refuse(verdict);
  if (!protocol_.empty()) head.method = "CONNECT";
  terms_ = request_terms(head);
  terms_.wants_upgrade = !protocol_.empty();

  request incoming = access::new_request();
  request_data& data = access::data_of(incoming);
  if (!fill_request(data, head, owner, connection_.transport())) return refuse(malformed_path);
  data.is_http2 = true;
  data.protocol = std::move(protocol_);
  // What follows a CONNECT is kept for its tunnel.
  if (!terms_.is_connect) data.content = intake_.open(head);

  reserved<responder> waiter;
  reply given = call_handler(owner, std::move(incoming));
  if (response* simple = simple_response(given); simple != nullptr) {
    if (simple->status() >= 400 || !objection(simple->status())) return write_whole(*simple);
  }
  responder_ = waiter.make(owner.loop(), static_cast<response_wire&>(*this), request_line(head));
  responder_->start(std::move(given));
  handling_ = true;
  connection_.handler_began();
}

void h2_exchange::refuse(const h1::verdict& why) {
  terms_.is_head = head_.view().starts_with("HEAD ");
  discard_input(0, {});
  response message = plain_answer(why.status, why.reason);
  write_whole(message);
}

void h2_exchange::write_whole(response& message) {
  bytes& content = access::bytes_of(message.body());
  write_head(message, content.size());
  if (!carries_body(message.status())) return;
  write(std::move(content));
  finish({});
}

std::optional<xf::error> h2_exchange::objection(int status) const noexcept {
  // Any 2xx would tell the client that it has its tunnel.
  if (terms_.wants_upgrade && status < 300) {
    return status_error(400, error_kind::unsupported, "this resource does not switch protocols");
  }
  return intake_.excess();
}

token h2_exchange::drain_notice() const noexcept { return connection_.owner().drain_notice(); }

void h2_exchange::list_fields(int status, const headers& fields) {
  h2::field_list& list = new_fields();
  list.add_status(status);
  if (!headers_access::has_any(fields, known::date)) list.add("date", current_date());
  list.add_all(fields);
}

void h2_exchange::write_head(const response& message, std::optional<std::uint64_t> size) {
  intake_.before_head();
  if (terms_.is_connect) discard_input(0, {});
  if (h1::asks_to_close(message.headers())) connection_.go_away();

  const int status = message.status();
  list_fields(status, message.headers());
  const h1::framing announced = announced_framing(terms_, message, size);
  if (announced.kind == h1::framing_kind::length && status != 204) fields().add_length(announced.length);
  send_head(carries_body(status) && (size != 0 || !message.body().trailers().empty()));
}

// HTTP/2 has no 101, and a handler need not know.
bool h2_exchange::opens_tunnel(int status) const {
  return terms_.is_connect && (status >= 200 || (status == 101 && terms_.wants_upgrade));
}

void h2_exchange::write_tunnel_head(const response& message) {
  list_fields(std::max(message.status(), 200), message.headers());
  send_head(true);
}

void h2_exchange::continue_responding() noexcept {
  if (connection_.io().input_over() && connection_.owner().options().cancel_on_half_close) {
    responder_->suspect_departure();
  }
  responder_->advance();
  if (!responder_->done()) return;
  agreed_tunnel agreed = responder_->take_tunnel();
  responder_.reset();
  if (agreed.run != nullptr) return start_tunnel(std::move(agreed));
  end_handler();
}

// It counts as the stream's handler for as long as it runs.
void h2_exchange::start_tunnel(agreed_tunnel agreed) noexcept {
  try {
    agreed.hooks.add([this](const send_report& /*report*/) {
      end_handler();
      stream::wake();
    });
  } catch (const std::bad_alloc&) {
    end_handler();
    return reset(NGHTTP2_INTERNAL_ERROR);
  }
  try {
    detail::open_tunnel(connection_.owner(), open_tunnel(), std::move(agreed));
  } catch (const std::bad_alloc&) {
    reset(NGHTTP2_INTERNAL_ERROR);
  }
}

void h2_exchange::end_handler() noexcept {
  handling_ = false;
  connection_.handler_ended();
}

}  // namespace xf::http::detail
