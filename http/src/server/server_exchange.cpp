#include "http/src/server/server_exchange.hpp"

#include <algorithm>
#include <utility>

#include <xfuture/core/log.hpp>

#include "http/internal/status_error.hpp"
#include "http/src/message/reason.hpp"
#include "http/src/message/semantics.hpp"
#include "http/src/message/spare_handles.hpp"
#include "http/src/server/server_connection.hpp"

namespace xf::http::detail {
namespace {

using progress = body_receiver::progress;

constexpr verdict malformed_path = refusal(400, "the path has a malformed escape or a NUL");
// An answer in memory that is smaller than this is always sent.
constexpr std::size_t large_answer = std::size_t{64} * 1024;

refusal_cause cause_of(const verdict& fault) noexcept {
  if (fault.status == 408) return refusal_cause::slow_head;
  return fault.status == 414 || fault.status == 431 ? refusal_cause::large_head : refusal_cause::malformed;
}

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

// The response, if it is there and needs no `responder`: all in memory, with no tunnel.
response* whole_response(reply& given) {
  if (given.later.valid() && xf::detail::access::state_of(given.later)->readable()) {
    given.now = std::move(given.later).get();
    given.later = {};
  }
  const bool is_whole = given.now && given.now->status() >= 200 && given.now->body().in_memory() &&
                        access::tunnel_of(*given.now) == nullptr;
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
    xf::detail::log_without_waiting(log_level::error, "a request was dropped", "out of memory");
    stream().break_off();
  }
}

inline void server_exchange::take_request(incoming_head& head) {
  request_data& data = access::data_of(request_.emplace(access::new_request()));
  if (!data.set_line(head.method, head.target)) return receiver_.note_malformed(malformed_path);
  data.fields = std::move(head.fields);
  data.protocol.append(head.protocol);
  data.version = head.version;
  data.take_limits(connection_.owner().options());
  data.number = number_;
  head_size_ = static_cast<std::uint32_t>(head.target.size() + headers_access::wire(data.fields).size());

  announced_ = head.length;
  is_connect_ = head.method == "CONNECT";
  wants_upgrade_ = head.wants_upgrade;
  input_is_for_tunnel_ = head.starts_tunnel;
  owes_continue_ = head.expects_continue;

  char* const path = copy_text({data.method.data(), data.method.size() + 1}, line_.data());
  line_size_ = static_cast<std::uint8_t>(copy_text(data.raw_path.substr(0, line_.size() - longest_method - 1), path) -
                                         line_.data());
}

bool server_exchange::advance() noexcept {
  if (phase_ == phase::waiting) {
    if (lost_output()) return true;
    if (!connection_.admit(*this, wants_upgrade_ || is_connect_)) return false;
    phase_ = phase::finishing;
    try {
      serve();
    } catch (...) {
      xf::detail::log_without_waiting(log_level::error, "a request was dropped", xf::detail::current_error().message());
      stream().break_off();
    }
    request_.reset();
  }
  if (responder_ != nullptr) lost_output() ? responder_->abandon(why_ended()) : note_progress();
  if (receiver_.is_open()) follow_body();
  if (responder_ != nullptr) continue_responding();
  if (phase_ < phase::reporting) return false;

  if (!stream().closed() && !io().accepts_output()) stream().cancel();
  if (stream().input() == input_state::cut) receiver_.note_cut();
  if (receiver_.is_open()) follow_body();
  const bool is_over = stream().closed() && !receiver_.is_open() && !carries_tunnel();
  if (phase_ == phase::finishing) return is_over;

  if (lost_output() || (stream().sent_end() && flushed())) {
    report(lost_output());
  } else {
    note_progress();
    is_over ? outlast_stream() : wake_when_sent();
  }
  return is_over;
}

void server_exchange::on_flushed(bool is_lost) noexcept {
  note_progress();
  report(is_lost);
}

// A stream that is lost forgets what it had queued, so this is noted while it lasts.
void server_exchange::note_progress() noexcept {
  if (responder_ != nullptr) body_given_ = responder_->sent();
  report_.body_bytes = std::max(report_.body_bytes, body_given_ - std::min(body_given_, unsent()));
}

void server_exchange::report(bool is_lost) noexcept {
  is_lost ? note_failure(why_ended()) : static_cast<void>(report_.body_bytes = body_given_);
  hooks_.run(report_);
  end_handler();
}

// A fault in what has come of the body is answered like one in the head, before any handler runs.
inline void server_exchange::serve() {
  const worker& owner = connection_.owner();
  if (receiver_.state() == progress::malformed) {
    owner.count(cause_of(receiver_.fault()));
    stream().drop_input(0);
    response refused = plain_answer(receiver_.fault().status, receiver_.fault().reason);
    return send_whole(refused);
  }
  if (!driver_.may_hold(head_size_ + receiver_.unread())) {
    receiver_.refuse_unread();
    response refused = answer_for(receiver_.memory_failure(), request_line());
    return send_whole(refused);
  }
  request_data& data = access::data_of(*request_);
  // Only now, since the listener may have been renamed, and the routes replaced, while the request waited its turn.
  data.listener = connection_.listener_name();
  if (!spare_handles::reuse(data, driver_.transport())) {
    data.connection = driver_.transport();
    data.draining = owner.drain_notice();
  }
  if (data.account != driver_.account()) data.account = driver_.account();
  if (!input_is_for_tunnel_ && !receiver_.is_empty()) {
    request_->body() = receiver_.open(
        announced_, {owner.options().max_body, owner.options().body_timeout, owner.options().min_body_rate},
        access::account_of(*request_));
    if (receiver_.is_open()) follow_body();
  }

  std::unique_ptr<void, responder_place> place(responder::operator new(sizeof(responder)));
  reply given = call_handler(owner, std::move(*request_));
  if (response* const whole = whole_response(given); whole != nullptr && !objection(*whole)) {
    send_whole(*whole);
    if (access::hooks_of(*whole).empty()) return;
    take_hooks(*whole);
    return begin_handler(phase::reporting);
  }
  responder_.reset(::new (place.release()) responder(*this, std::move(given)));
  begin_handler(phase::handling);
}

void server_exchange::begin_handler(phase first) noexcept {
  phase_ = first;
  connection_.handler_began();
}

inline void server_exchange::send_whole(response& message) {
  bytes& content = access::bytes_of(message.body());
  if (!send_head(message, content.size())) return;
  body_given_ = content.size();
  stream().send_end(std::move(content), message.body().trailers());
}

token server_exchange::drain_notice() const noexcept { return connection_.owner().drain_notice(); }

std::optional<xf::error> server_exchange::objection(const response& message) const noexcept {
  const int status = message.status();
  // Any 2xx to an extended CONNECT would tell the client that it has its tunnel.
  if (is_connect_ && wants_upgrade_ && status < 300) {
    return status_error(400, error_kind::unsupported, "this resource does not switch protocols");
  }
  // Any other method may have had its effect, which its client must hear of.
  const bytes& content = access::bytes_of(message.body());
  if (content.size() >= large_answer && request_line().starts_with("GET ") &&
      xf::detail::byte_buffer::share_of(content) >= large_answer && !driver_.may_hold(large_answer * 16)) {
    return memory_refusal(refusal_cause::memory);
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

void server_exchange::send_tunnel_head(response& message) {
  sent_head_ = true;
  stream().send_head({.fields = message.headers(),
                      .follows = after_head::tunnel,
                      .status = message.status(),
                      .date = connection_.owner().date()});
  tunnel_task_.reset(access::tunnel_of(message).release());
}

// Interim answers only inform, so they are left out for a client that is behind with its reading.
void server_exchange::send_interim(int status, const headers& fields) {
  if (sent_head_ || !driver_.machine().has_room()) return;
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
    case progress::arriving: return receiver_.hand_over(phase_ >= phase::reporting && sent_head_);
    case progress::whole: return receiver_.finish();
    case progress::cut: return give_up_body(body_cut_short());
    case progress::stalled: connection_.owner().count(refusal_cause::slow_body); return give_up_body(body_too_slow());
    case progress::out_of_memory: return give_up_body(receiver_.memory_failure());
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
  if (!responder_->advance()) {
    if (!hooks_.empty() && !flushed()) wake_when_sent();
    return;
  }
  body_given_ = responder_->sent();
  responder_.reset();
  if (tunnel_task_ != nullptr) return start_tunnel();
  phase_ = phase::reporting;
  if (hooks_.empty()) report(false);
}

void server_exchange::start_tunnel() noexcept {
  agreed_tunnel agreed{std::move(tunnel_task_), std::move(hooks_)};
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
