#include "http/src/client/client_exchange.hpp"

#include <array>
#include <charconv>
#include <string>

#include "http/internal/access.hpp"
#include "http/src/client/attempt.hpp"
#include "http/src/client/held_connection.hpp"
#include "http/src/message/pairs.hpp"

namespace xf::http::detail {
namespace {

using progress = body_receiver::progress;

// A server need not know of 100 Continue, so the body goes anyway after this.
constexpr clock::duration patience_for_continue = std::chrono::seconds(1);
// A server that refuses a request says so sooner than this.
constexpr clock::duration longest_pause_of_a_kept_upload = std::chrono::seconds(1);
// The system takes this much at once, so there is no need to be told when it has.
constexpr std::uint64_t largest_short_upload = std::uint64_t{16} * 1024;
// In bytes a second, for a body that has a length or is read whole, unless a deadline bounds it.
constexpr std::size_t least_body_rate = 512;
constexpr unsigned most_interim_heads = 128;

bytes status_line_of(const incoming_head& head) {
  std::array<char, 5> status = {' ', '0', '0', '0', ' '};
  std::to_chars(&status[1], &status[4], head.status);
  xf::detail::byte_buffer line;
  line.append(to_string(head.version));
  line.append({status.data(), status.size()});
  line.append(head.reason);
  return line.take();
}

}  // namespace

client_exchange::client_exchange(client_connection& connection, driver& owner, stream_handle opened,
                                 call_state& request, const proxy_server* proxy) noexcept
    : exchange(owner, std::move(opened)),
      connection_(connection),
      call_(&request),
      proxy_(proxy),
      follows_an_answer_(connection.has_served()),
      was_sent_before_(call_->was_sent) {
  call_->under_way = this;
  call_->enter(request_phase::sending, &connection);
  try {
    send_head();
  } catch (...) {
    end_as(future_state::failed, xf::detail::current_error());
  }
}

bool client_exchange::advance() noexcept {
  try {
    if (stage_ < stage::leaving) report_upload();
    if (stage_ == stage::awaiting_head) take_answer();
    if (stage_ == stage::receiving) follow_body();
    if (stage_ < stage::leaving) send();
  } catch (...) {
    end_as(future_state::failed, xf::detail::current_error());
  }
  if (stage_ < stage::leaving || (call_ && !let_go())) return false;

  const bool is_over = stage_ == stage::leaving || (stream().closed() && !carries_tunnel());
  if (is_over) {
    const bool gave_up = stream().cause() == reset_cause::reset && stream().input() != input_state::ended;
    release_stream();
    connection_.request_ended(gave_up);
  }
  if (call_) report();
  return is_over;
}

void client_exchange::send_head() {
  headers spare_fields;
  const outgoing_head head = call_->message.head_for(proxy_, spare_fields);
  if (!stream().takes_head(head)) return loop().arm(silence_, call_->settings.head_timeout);
  silence_.disarm();
  stream().send_head(head);
  call_->was_sent = call_->was_sent || !stream().closed();
  sending_ = sending::flushing;
  if (head.follows == after_head::nothing) return;
  is_long_ = head.length.value_or(UINT64_MAX) > largest_short_upload;
  sender_.begin(call_->message.content, head.length);
  sending_ = lists_token(head.fields, "expect", "100-continue") ? sending::awaits_continue : sending::body;
  if (sending_ == sending::awaits_continue) loop().arm(silence_, patience_for_continue);
  if (call_->settings.on_upload) call_->settings.on_upload(uploaded_.emplace(transfer_progress{0, head.length}));
}

// A stream that is lost forgets what it had queued.
void client_exchange::report_upload() {
  if (!uploaded_ || lost_output()) return;
  const std::uint64_t done = sender_.sent() - std::min(sender_.sent(), unsent());
  if (done <= uploaded_->done) return;
  uploaded_->done = done;
  call_->settings.on_upload(*uploaded_);
}

void client_exchange::send() {
  if (sending_ == sending::head) send_head();
  if (sending_ == sending::body) {
    const std::uint64_t sent_before = sender_.sent();
    if (sender_.pump()) {
      sender_.finish();
      sending_ = sending::flushing;
    }
    if (sender_.sent() != sent_before) {
      // A server that echoes is not silent by its own fault while the request is still coming.
      receiver_.excuse_silence();
      if (call_->options().raw && stage_ == stage::awaiting_head) loop().arm(silence_, longest_pause_of_a_kept_upload);
    }
  }
  report_upload();
  if (uploaded_ && !flushed()) wake_when_sent();
  if (sending_ != sending::flushing) return;
  if (is_long_ && !flushed()) return wake_when_sent();
  sending_ = sending::over;
  if (stage_ != stage::awaiting_head) return;
  call_->enter(request_phase::waiting);
  loop().arm(silence_, call_->settings.head_timeout);
}

void client_exchange::on_silence() noexcept {
  if (sending_ == sending::awaits_continue) {
    sending_ = sending::body;
    wake();
  } else if (sending_ == sending::head || sending_ == sending::over) {
    end_as(future_state::failed, xf::error(error_kind::timeout, "", "no answer came within the head timeout"));
  } else if (!sender_.waiting()) {
    upload_record::note_stall(call_->message.content);
  }
}

void client_exchange::on_head(incoming_head& head) noexcept {
  connection_.note_answer();
  try {
    if (stage_ == stage::awaiting_head) take_head(head);
  } catch (...) {
    end_as(future_state::failed, xf::detail::current_error());
  }
}

void client_exchange::take_head(incoming_head& head) {
  if (call_->settings.on_head) {
    const bytes line = status_line_of(head);
    call_->settings.on_head(line.view(), head.fields);
  }
  const bool is_final = head.status >= 200 || head.starts_tunnel;
  if (sending_ == sending::awaits_continue && (is_final || head.status == 100)) {
    sending_ = head.status < 300 ? sending::body : sending::over;
    silence_.disarm();
  }
  if (!is_final) {
    if (++interim_heads_ <= most_interim_heads) return;
    throw exception(error_kind::protocol, "",
                    "more than " + std::to_string(most_interim_heads) + " interim answers came");
  }
  if (head.status == 101 && !headers_access::has_any(call_->message.fields, known::upgrade)) {
    throw exception(error_kind::protocol, "", "the server switched protocols unasked");
  }
  silence_.disarm();
  call_->enter(request_phase::receiving);
  call_->upload.reset();
  answer_length_ = head.length;
  starts_tunnel_ = head.starts_tunnel;
  access::set_source(answer_.emplace(head.status, std::move(head.fields), body()), call_->message.where.text(),
                     head.version);
}

void client_exchange::take_answer() {
  if (!answer_) {
    if (receiver_.state() == progress::arriving) return;
    const request_fate found = fate();
    if (found >= request_fate::refused) call_->was_sent = was_sent_before_;
    end_as(future_state::failed, why_broken());
    ending_->fate = found;
    return;
  }
  if (starts_tunnel_) return take_tunnel();
  const call_settings& settings = call_->settings;
  const bool has_no_end = settings.deadline == clock::never && !call_->options().raw;
  const bool is_here = receiver_.state() == progress::whole;
  answer_->body() =
      receiver_.open(answer_length_, {UINT64_MAX, settings.body_timeout, has_no_end ? least_body_rate : 0},
                     is_here ? account_handle() : call_->make_account(driver_.account()));
  access::set_buffer_limit(answer_->body(), settings.max_buffered_body);
  has_streamed_ = receiver_.is_open();
  stage_ = has_streamed_ ? stage::receiving : stage::leaving;
  if (has_streamed_) call_->innermost->take_answer(*std::exchange(answer_, std::nullopt));
}

// The producer is joined first, since an exchange that has given up its transport gets no further turn.
void client_exchange::take_tunnel() {
  if (!stop_sending()) return;
  answer_->body() = access::adopt(new held_connection(open_tunnel(), call_->account_above(driver_.account())));
  stage_ = carries_tunnel() ? stage::tunnelling : stage::leaving;
}

void client_exchange::keep_deadline() {
  if (call_->settings.deadline != clock::never && stage_ == stage::receiving) arm(call_->settings.deadline);
}

// The reader gets the last bytes only from `report`, so that the connection is back in the pool by then.
void client_exchange::follow_body() {
  if (receiver_.state() == progress::whole) {
    stage_ = stage::leaving;
    return;
  }
  if (receiver_.state() != progress::arriving) why_broken().raise();
  receiver_.hand_over(false);
  if (call_->options().raw && receiver_.is_open()) receiver_.expect_relay();
}

// A body that nobody wants need not cost the connection, if all of it is here.
void client_exchange::on_body_dropped() noexcept {
  if (stage_ == stage::receiving) stage_ = stage::leaving;
  drop_input(most_discarded);
}

xf::error client_exchange::why_broken() const noexcept {
  const bool in_body = stage_ == stage::receiving;
  switch (receiver_.state()) {
    case progress::malformed:
      return {error_kind::protocol, in_body ? "the body is malformed" : "the answer is malformed",
              receiver_.fault().reason};
    case progress::stalled: return {error_kind::timeout, "", "nothing came within the body timeout"};
    case progress::out_of_memory: return receiver_.memory_failure();
    default: break;
  }
  const std::optional<xf::error> cause = cause_of_end();
  if (!stream().heard_peer()) {
    return cause.value_or(xf::error(error_kind::closed, "", "the server closed the connection without an answer"));
  }
  const std::string_view what = in_body ? "the body was cut short" : "the answer ended in its head";
  if (!cause) return {error_kind::protocol, "", what};
  return {cause->is(error_kind::closed) ? error_kind::protocol : cause->kind(), "", what, *cause};
}

request_fate client_exchange::fate() {
  if (stream().heard_peer()) return request_fate::unknown;
  switch (stream().cause()) {
    case reset_cause::reset: return request_fate::unknown;
    case reset_cause::past_goaway: return request_fate::past_goaway;
    case reset_cause::needs_http1:
      call_->client->local_pool().require_http1(call_->message.where.origin());
      return request_fate::refused;
    case reset_cause::refused: return request_fate::refused;
    default: break;
  }
  const bool was_dead = follows_an_answer_ && !why_ended().is(error_kind::timeout);
  return was_dead ? request_fate::met_dead_connection : request_fate::unknown;
}

void client_exchange::end_as(future_state state, const xf::error& cause) noexcept {
  if (stage_ >= stage::leaving) return;
  stage_ = stage::leaving;
  ending_ = call_->ending_for(state, cause);
  wake();
}

// Returns whether the producer of the request's body has ended. A body that nobody has read from can be sent again.
bool client_exchange::stop_sending() noexcept {
  sending_ = sending::over;
  if (sender_.has_read()) call_->message.content_is_spent = true;
  if (call_->message.content_is_spent) sender_.stop();
  return sender_.joined();
}

// Returns whether that has ended, and a connection that the exchange has spoilt is gone.
bool client_exchange::let_go() noexcept {
  disarm();
  silence_.disarm();
  const bool has_joined = stop_sending();
  if (carries_tunnel() ? !ending_ : driver_.gave_up_transport()) return true;
  stream().cancel();
  const machine& protocol = driver_.machine();
  if (protocol.multiplexes() || io().released()) return has_joined;
  const bool is_whole = stream().input() == input_state::ended && stream().cause() == reset_cause::none;
  const bool is_spoilt = !is_whole && protocol.stream_limit() == 0;
  if (is_spoilt || !io().drained()) io().abort();
  return has_joined && !is_spoilt;
}

// Nothing of the call may be left here by the time that its future or the answer's body ends.
void client_exchange::report() noexcept {
  call_->under_way = nullptr;
  attempt* const waiting = std::exchange(call_, {})->innermost;
  if (has_streamed_) {
    if (waiting != nullptr) waiting->note_released();
    ending_ ? receiver_.fail(ending_->why) : receiver_.finish();
  } else if (ending_) {
    answer_.reset();
    waiting->take_failure(*ending_);
  } else {
    waiting->take_answer(*std::exchange(answer_, std::nullopt));
  }
}

}  // namespace xf::http::detail
