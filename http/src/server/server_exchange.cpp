#include "http/src/server/server_exchange.hpp"

#include <algorithm>
#include <utility>

#include <xfuture/core/log.hpp>

#include "http/internal/status_error.hpp"
#include "http/src/message/reason.hpp"
#include "http/src/message/semantics.hpp"
#include "http/src/server/server_connection.hpp"

namespace xf::http::detail {
namespace {

using progress = body_receiver::progress;

constexpr verdict malformed_path = refusal(400, "the path has a malformed escape or a NUL");

// The request ends here unless the handler has taken it.
reply call_handler(const worker& owner, request incoming) {
  access::set_client_limit(access::data_of(incoming).content, owner.options().max_buffered_body);
  xf::detail::this_thread.refill_budget();
  try {
    return core_of(owner.app()).call(std::move(incoming));
  } catch (...) {
    return failed<response>(xf::detail::current_error());
  }
}

// The response, if it is there and needs no `responder`: all in memory, with nothing to follow it.
response* whole_response(reply& given) {
  if (given.later.valid() && xf::detail::access::state_of(given.later)->readable()) {
    given.now = std::move(given.later).get();
    given.later = {};
  }
  const bool is_whole =
      given.now && given.now->status() >= 200 && given.now->body().in_memory() && !access::has_sequel(*given.now);
  return is_whole ? &*given.now : nullptr;
}

// Memory that is taken before the handler is called, so that a running handler is never left without an owner.
struct responder_place {
  void operator()(void* block) const noexcept { responder::operator delete(block, sizeof(responder)); }
};

}  // namespace

server_exchange::server_exchange(server_connection& connection, driver& owner, stream_handle opened,
                                 message_event& event, std::uint32_t number) noexcept
    : exchange(owner, std::move(opened)),
      connection_(connection),
      number_(number),
      is_head_(event.head.method == "HEAD") {
  if (event.kind == event_kind::malformed) {
    receiver_.note_malformed(event.fault);
    return;
  }
  try {
    take_request(event.head);
    if (event.last) receiver_.note_end();
  } catch (const std::bad_alloc&) {
    log(log_level::error, "a request was dropped", "out of memory");
    stream().break_off();
  }
}

inline void server_exchange::take_request(incoming_head& head) {
  request_data& data = access::data_of(request_.emplace(access::new_request()));
  if (!data.set_line(head.method, head.target)) return receiver_.note_malformed(malformed_path);
  const worker& owner = connection_.owner();
  data.fields = std::move(head.fields);
  data.protocol.append(head.protocol);
  data.version = head.version;
  data.take_limits(owner.options());
  data.connection = driver_.transport();
  data.number = number_;
  data.draining = owner.drain_notice();
  data.account = connection_.account();

  announced_ = head.length;
  is_connect_ = head.method == "CONNECT";
  wants_upgrade_ = head.wants_upgrade;
  input_is_for_tunnel_ = head.starts_tunnel;
  owes_continue_ = head.expects_continue;

  char* const path = std::ranges::copy(head.method, line_.data()).out;
  *path = ' ';
  const std::size_t path_size = data.raw_path.copy(path + 1, line_.size() - head.method.size() - 1);
  line_size_ = static_cast<std::uint8_t>(head.method.size() + 1 + path_size);
}

bool server_exchange::advance() noexcept {
  if (phase_ == phase::waiting) {
    if (lost_output()) return true;
    if (!connection_.admit(*this)) return false;
    phase_ = phase::finishing;
    try {
      serve();
    } catch (...) {
      log(log_level::error, "a request was dropped", xf::detail::current_error().message());
      stream().break_off();
    }
    request_.reset();
  }
  if (responder_ != nullptr && lost_output()) responder_->abandon(why_ended());
  if (receiver_.is_open()) follow_body();
  if (responder_ != nullptr) continue_responding();
  if (phase_ != phase::finishing) return false;

  if (!stream().closed() && !io().accepts_output()) stream().cancel();
  if (stream().input() == input_state::cut) receiver_.note_cut();
  if (receiver_.is_open()) follow_body();
  return stream().closed() && !receiver_.is_open() && !carries_tunnel();
}

// A fault in what has come of the body is answered like one in the head, before any handler runs.
inline void server_exchange::serve() {
  if (receiver_.state() == progress::malformed) {
    stream().drop_input(0);
    response refused = plain_answer(receiver_.fault().status, receiver_.fault().reason);
    return send_whole(refused);
  }
  const worker& owner = connection_.owner();
  if (!input_is_for_tunnel_ && !receiver_.is_empty()) {
    request_->body() = receiver_.open(announced_, {owner.options().max_body, owner.options().body_timeout},
                                      access::account_of(*request_));
    if (receiver_.is_open()) follow_body();
  }

  std::unique_ptr<void, responder_place> place(responder::operator new(sizeof(responder)));
  reply given = call_handler(owner, std::move(*request_));
  if (response* const whole = whole_response(given); whole != nullptr && !objection(whole->status())) {
    return send_whole(*whole);
  }
  responder_.reset(::new (place.release()) responder(*this, std::move(given)));
  phase_ = phase::handling;
  connection_.handler_began();
}

inline void server_exchange::send_whole(response& message) {
  bytes& content = access::bytes_of(message.body());
  if (send_head(message, content.size())) stream().send_end(std::move(content), message.body().trailers());
}

token server_exchange::drain_notice() const noexcept { return connection_.owner().drain_notice(); }

std::optional<xf::error> server_exchange::objection(int status) const noexcept {
  // Any 2xx to an extended CONNECT would tell the client that it has its tunnel.
  if (is_connect_ && wants_upgrade_ && status < 300) {
    return status_error(400, error_kind::unsupported, "this resource does not switch protocols");
  }
  return status < 400 && !receiver_.is_empty() ? receiver_.excess() : std::nullopt;
}

bool server_exchange::carries_body(int status) const noexcept { return !is_head_ && !forbids_body(status); }

bool server_exchange::send_head(const response& message, std::optional<std::uint64_t> size) {
  if (receiver_.is_open()) {
    const std::optional<xf::error> excess = receiver_.excess();
    excess ? give_up_body(*excess) : send_continue();
  }
  if (input_is_for_tunnel_) stream().drop_input(0);

  const int status = message.status();
  const bool has_trailers = access::has_trailers(message.body()) || (size == 0 && !message.body().trailers().empty());
  const bool body_follows = carries_body(status) && (size != 0 || has_trailers);
  // An answer without its body says how long that would be, and its handler may know better than an empty body does.
  if (!carries_body(status)) {
    const std::optional<std::uint64_t> declared = declared_length(message.headers());
    if (forbids_body(status) || !size || (size == 0 && declared)) size = declared;
  }
  sent_head_ = true;
  stream().send_head({.fields = message.headers(),
                      .follows = body_follows ? after_head::body : after_head::nothing,
                      .length = size,
                      .has_trailers = has_trailers,
                      .status = status,
                      .date = connection_.owner().date(),
                      .answers_malformed_request = receiver_.state() == progress::malformed});
  return body_follows;
}

void server_exchange::check_tunnel(int status) const {
  if (status == 101 ? !wants_upgrade_ : !is_connect_ || status < 200) {
    throw exception(error_kind::argument, "send a response",
                    "a tunnel needs a 101 to a request for an upgrade, or a 2xx to a CONNECT");
  }
  if (!input_is_for_tunnel_ && stream().input() != input_state::ended) {
    status_error(400, error_kind::protocol, "a tunnel cannot begin before the request's body has ended").raise();
  }
}

void server_exchange::send_tunnel_head(const response& message) {
  sent_head_ = true;
  stream().send_head({.fields = message.headers(),
                      .follows = after_head::tunnel,
                      .status = message.status(),
                      .date = connection_.owner().date()});
}

// Interim answers only inform, so they are left out for a client that is behind with its reading.
void server_exchange::send_interim(int status, const headers& fields) {
  if (sent_head_ || driver_.backlog() >= io().limits().high_water) return;
  stream().send_head({.fields = fields, .follows = after_head::another_head, .status = status});
  wake();
}

void server_exchange::send_continue() {
  if (!std::exchange(owes_continue_, false) || sent_head_) return;
  if (receiver_.has_received() || receiver_.state() != progress::arriving) return;
  stream().send_head({.fields = {}, .follows = after_head::another_head, .status = 100});
  wake();
}

void server_exchange::on_body_wanted() noexcept {
  try {
    send_continue();
  } catch (const std::bad_alloc&) {
    cancel_stream();
  }
}

// A client that waits for 100 Continue may or may not send the body now, so nothing after it can be trusted.
void server_exchange::on_body_dropped() noexcept {
  const bool is_on_its_way = !owes_continue_ || receiver_.has_received();
  drop_input(is_on_its_way ? most_discarded : 0, connection_.owner().options().body_timeout);
}

// Once the response is over, a body that nobody reads is all that keeps the stream.
void server_exchange::follow_body() noexcept {
  switch (receiver_.state()) {
    case progress::arriving: return receiver_.hand_over(phase_ == phase::finishing && sent_head_);
    case progress::whole: return receiver_.finish();
    case progress::cut: return give_up_body(body_cut_short());
    case progress::stalled: return give_up_body(body_too_slow());
    case progress::out_of_memory: return give_up_body(xf::error::out_of_memory());
    case progress::malformed:
      return give_up_body(status_error(receiver_.fault().status, error_kind::protocol, receiver_.fault().reason));
  }
}

void server_exchange::give_up_body(const xf::error& why) noexcept {
  stream().drop_input(0);
  receiver_.fail(why);
}

void server_exchange::continue_responding() noexcept {
  if (io().input_over() && connection_.owner().options().cancel_on_half_close) responder_->suspect_departure();
  if (!responder_->advance()) return;
  agreed_tunnel agreed = responder_->take_tunnel();
  responder_.reset();
  agreed.run != nullptr ? start_tunnel(std::move(agreed)) : end_handler();
}

void server_exchange::start_tunnel(agreed_tunnel agreed) noexcept {
  bool outlasts_turn = false;
  try {
    if (input_is_for_tunnel_) {
      agreed.hooks.add([this](const send_report& /*report*/) {
        end_handler();
        wake();
      });
      outlasts_turn = true;
    }
    receiver_.finish();
    run_tunnel(connection_.owner(), open_tunnel(), std::move(agreed));
  } catch (const std::bad_alloc&) {
    input_is_for_tunnel_ ? stream().break_off() : io().abort();
  }
  if (!outlasts_turn) end_handler();
}

void server_exchange::end_handler() noexcept {
  phase_ = phase::finishing;
  connection_.handler_ended();
}

}  // namespace xf::http::detail
