#include "http/src/server/h1_exchange.hpp"

#include "http/internal/status_error.hpp"
#include "http/src/server/h1_connection.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t largest_copied_chunk = 2048;

xf::error client_left(const net::detail::stream_core& io) noexcept {
  return io.failure().value_or(xf::error(error_kind::closed, "send a response", "the connection was closed"));
}

}  // namespace

h1_exchange::h1_exchange(h1_connection& connection, request_terms terms, bytes request_line) noexcept
    : connection_(connection),
      io_(connection.io()),
      responder_(io_.loop(), *this, std::move(request_line)),
      terms_(terms),
      client_keeps_alive_(terms.keep_alive) {}

body h1_exchange::open_body(h1::framing framing, bool expects_continue) {
  const server_options& options = connection_.owner().options();
  const auto announced = framing.kind == h1::framing_kind::length ? std::optional(framing.length) : std::nullopt;
  decoder_ = h1::body_decoder(framing);
  reading_ = reading::held;
  owes_continue_ = expects_continue;
  return body_.open(io_.loop(), *this, announced, {options.max_body, options.body_timeout}, [this] { decode(); });
}

void h1_exchange::wake() noexcept { connection_.advance(); }

void h1_exchange::advance() noexcept {
  const bool can_answer = io_.accepts_output();
  if (!can_answer) {
    terms_.keep_alive = false;
    // A client can read the whole response and leave before the news that it was sent gets here.
    const bool all_went_out = responder_.has_written_all() && io_.drained() && !io_.lost_output();
    if (!all_went_out) responder_.abandon(client_left(io_));
  }
  feed();
  if (can_answer && io_.input_over() && connection_.owner().options().cancel_on_half_close) {
    responder_.suspect_departure();
  }
  responder_.advance();

  if (responder_.done() && (reading_ == reading::discarding ? !terms_.keep_alive : body_is_open() && !can_answer)) {
    give_up_body(client_left(io_));
  }
  steer_timer(false);
}

h1_exchange::sequel h1_exchange::what_follows() const noexcept {
  if (responder_.has_tunnel()) return sequel::tunnel;
  if (reading_ != reading::finished) return sequel::linger;
  if (terms_.keep_alive) return sequel::next_request;
  return client_keeps_alive_ ? sequel::linger : sequel::close;
}

token h1_exchange::drain_notice() const noexcept { return connection_.owner().drain_notice(); }

net::detail::send_queue& h1_exchange::output() {
  if (!io_.accepts_output()) client_left(io_).raise();
  io_.flush_soon();
  return io_.output();
}

void h1_exchange::send_continue() {
  if (std::exchange(owes_continue_, false) && !head_written_) output().tail().append("HTTP/1.1 100 Continue\r\n\r\n");
}

void h1_exchange::write_head(const response& message, std::optional<std::uint64_t> size) {
  if (body_ && body_->excess()) give_up_body(*body_->excess());
  if (reading_ == reading::held) send_continue();
  if (reading_ == reading::given_up || connection_.owner().draining()) terms_.keep_alive = false;
  const h1::response_plan plan = plan_response(terms_, message, size);
  h1::write_response_head(output().tail(), plan, message.headers());
  response_framing_ = carries_body(plan.status) ? plan.body.kind : h1::framing_kind::none;
  head_written_ = true;
}

void h1_exchange::write_data(bytes data) {
  net::detail::send_queue& queue = output();
  if (response_framing_ != h1::framing_kind::chunked) return queue.push(std::move(data));
  if (data.size() <= largest_copied_chunk) return h1::write_chunk(queue.tail(), data.view());
  h1::write_chunk_start(queue.tail(), data.size());
  queue.push(std::move(data));
  queue.tail().append(h1::chunk_end);
}

void h1_exchange::write_end(const headers& trailers) {
  if (response_framing_ == h1::framing_kind::chunked) h1::write_last_chunk(output().tail(), trailers);
}

bool h1_exchange::opens_tunnel(int status) const {
  if (terms_.is_connect ? status < 200 : status != 101 || !terms_.wants_upgrade) return false;
  if (reading_ != reading::finished) {
    status_error(400, error_kind::protocol, "a tunnel cannot begin before the request's body has ended").raise();
  }
  return true;
}

void h1_exchange::write_tunnel_head(const response& message) {
  const h1::response_plan plan{.status = message.status(), .body = h1::framing::none(), .date = current_date()};
  h1::write_response_head(output().tail(), plan, message.headers());
  head_written_ = true;
}

void h1_exchange::break_off() noexcept {
  terms_.keep_alive = false;
  if (response_framing_ == h1::framing_kind::until_close) {
    io_.abort();
  } else {
    io_.end_output();
  }
}

std::size_t h1_exchange::unsent() const noexcept {
  return io_.drained() ? 0 : std::max<std::size_t>(io_.output().size(), 1);
}

void h1_exchange::on_body_wanted() noexcept {
  try {
    send_continue();
  } catch (...) {
    io_.abort();
  }
  feed();
  if (!body_is_open()) io_.notify_soon();
}

void h1_exchange::on_body_dropped() noexcept {
  body_.note_dropped();
  // A client that waits for 100 Continue may or may not send the body now, so nothing after it can be trusted.
  const bool worth_discarding = !owes_continue_ && decoder_.known_remaining() <= most_discarded;
  reading_ = worth_discarding ? reading::discarding : reading::given_up;
  io_.notify_soon();
}

void h1_exchange::feed() noexcept {
  if (reading_ != reading::discarding && (!body_ || !body_->wanted())) return;
  bool made_progress = false;
  try {
    made_progress = decode();
  } catch (...) {
    give_up_body(xf::detail::current_error());
  }
  steer_timer(made_progress);
}

// Returns whether any of the body came. Listeners run last, since they may read on or drop the body.
bool h1_exchange::decode() {
  bool made_progress = false;
  h1::body_step step;
  do {
    const std::size_t available = io_.input().size();
    step = decoder_.step(io_.input());
    made_progress = made_progress || !step.data.empty();
    if (!body_) {
      discarded_ += step.consumed;
    } else if (step.data.size() == available && available != 0) {
      body_->append(io_.take(available));
      continue;
    } else {
      body_->append(step.data);
    }
    io_.consume(step.consumed);
  } while (step.event == h1::body_event::data);
  if (made_progress) owes_continue_ = false;

  if (step.event == h1::body_event::end) {
    headers trailers = decoder_.take_trailers();
    reading_ = reading::finished;
    owes_continue_ = false;
    body_.finish(std::move(trailers));
  } else if (step.event == h1::body_event::refused) {
    body_fault_ = status_error(step.status, error_kind::protocol, step.reason);
    give_up_body(*body_fault_);
  } else if (io_.input_over()) {
    give_up_body(body_cut_short());
  } else if (body_) {
    body_->hand_over();
  } else if (discarded_ + decoder_.known_remaining() > most_discarded) {
    reading_ = reading::given_up;
  }
  return made_progress;
}

void h1_exchange::give_up_body(const xf::error& why) noexcept {
  reading_ = reading::given_up;
  body_.fail(why);
}

// The time runs while someone waits for the client, and while a body that nobody reads holds up the next request.
void h1_exchange::steer_timer(bool made_progress) noexcept {
  const bool should_run = reading_ == reading::discarding || (body_ && (body_->wanted() || responder_.done()));
  if (!should_run) {
    connection_.clear_timer();
  } else if (made_progress || !timing_) {
    connection_.set_timer(body_ ? body_->stall_limit() : connection_.owner().options().body_timeout);
  }
  timing_ = should_run;
}

void h1_exchange::on_time() noexcept {
  timing_ = false;
  if (body_ && !body_->wanted() && !responder_.done()) return;
  if (body_is_open()) give_up_body(body_too_slow());
}

}  // namespace xf::http::detail
