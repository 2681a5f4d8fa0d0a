#include "http/src/server/h1_connection.hpp"

#include "http/internal/status_error.hpp"
#include "http/src/server/dispatch.hpp"
#include "http/src/server/h1_exchange.hpp"

namespace xf::http::detail {
namespace {

// Enough of it to tell it from any HTTP/1 request, and no more than the parser has seen when it refuses it.
constexpr std::string_view start_of_http2_preface = "PRI * HTTP/2";
constexpr std::size_t largest_copied_body = 2048;

}  // namespace

h1_connection::h1_connection(worker& owner, net::stream accepted, bool may_turn_to_http2) noexcept
    : coarse_timer([](coarse_timer& self) noexcept { static_cast<h1_connection&>(self).on_time(); }),
      owner_(owner),
      stream_(std::move(accepted)),
      may_turn_to_http2_(may_turn_to_http2) {
  io().set_observer(this);
  if (!io().input().empty() || io().input_over() || owner.draining()) io().notify_soon();
  set_timer(owner.options().head_timeout);
}

h1_connection::~h1_connection() { io().set_observer(nullptr); }

void h1_connection::advance() noexcept {
  for (;;) {
    try {
      while (step()) {
      }
      break;
    } catch (...) {
      log_dropped_connection();
      io().abort();
    }
  }
  if (phase_ != phase::switching && (phase_ != phase::closing || !io().released())) return;
  worker& owner = owner_;
  net::stream stream = stream_;
  const bool turns_to_http2 = phase_ == phase::switching && exchange_ == nullptr;
  agreed_tunnel next = exchange_ != nullptr ? exchange_->take_tunnel() : agreed_tunnel();
  connection::unlink();
  delete this;
  if (turns_to_http2) return owner.serve_http2(std::move(stream));
  if (next.run != nullptr) open_tunnel(owner, std::move(stream), std::move(next));
  owner.connection_ended();
}

// Returns whether another step may follow at once.
bool h1_connection::step() {
  if (phase_ < phase::exchanging) return take_request();
  if (phase_ == phase::exchanging) return continue_exchange();
  return phase_ < phase::closing && continue_winding_down();
}

bool h1_connection::take_request() {
  net::detail::stream_core& stream = io();
  if (!stream.accepts_output()) {
    close();
    return false;
  }
  const std::string_view input = stream.input();
  if (input.empty()) return await_request();
  if (stream.room() == 0) {
    stream.notify_when_sent();
    return false;
  }

  h1::request_head head;
  const h1::verdict verdict = parser_.parse(input, owner_.head_limits(), head);
  if (verdict.complete()) {
    serve(head);
  } else if (verdict.refused()) {
    if (may_turn_to_http2_ && input.starts_with(start_of_http2_preface)) {
      phase_ = phase::switching;
      return false;
    }
    refuse(verdict.status, verdict.reason);
  } else {
    // Some clients send an empty line after a body, which starts no request.
    if (input.find_first_not_of("\r\n") == std::string_view::npos) return await_request();
    if (stream.input_over()) {
      refuse(400, "the request ended in its head");
      return true;
    }
    if (std::exchange(phase_, phase::in_head) == phase::idle) set_timer(owner_.options().head_timeout);
    stream.want_input(input.size() + 1);
    return false;
  }
  return true;
}

// A client is ready for a connection to close between two requests, but not before its first.
bool h1_connection::await_request() noexcept {
  const bool is_welcome = !owner_.draining() || (phase_ == phase::fresh && owner_.awaits_first_requests());
  if (is_welcome && !io().input_over()) return false;
  wind_down(!io().input_over() && owes_client());
  return true;
}

void h1_connection::serve(const h1::request_head& head) {
  const server_options& options = owner_.options();
  request incoming = access::new_request();
  request_data& data = access::data_of(incoming);
  if (!fill_request(data, head, owner_, stream_)) return refuse(malformed_path.status, malformed_path.reason);
  may_turn_to_http2_ = false;

  const request_terms terms(head);
  const std::string_view after_head = io().input().substr(head.size);
  const bool body_is_here = head.body.kind != h1::framing_kind::chunked &&
                            head.body.length <= std::min<std::uint64_t>(after_head.size(), options.max_body);
  if (body_is_here) {
    if (head.body.has_body()) data.content = after_head.substr(0, head.body.length);
    reserved<h1_exchange> waiter;
    // The head stays in the input meanwhile, in case the log needs it.
    reply given = call_handler(owner_, std::move(incoming));
    if (response* simple = simple_response(given); simple != nullptr && io().accepts_output()) {
      write_whole(*simple, terms);
    } else {
      exchange_ = waiter.make(*this, terms, request_line(head));
      exchange_->start(std::move(given));
      phase_ = phase::exchanging;
      disarm();
    }
    io().consume(std::min<std::size_t>(head.size + head.body.length, io().input().size()));
    if (phase_ == phase::flushing && !io().input().empty()) lingers_ = true;
    return;
  }

  auto exchange = std::make_unique<h1_exchange>(*this, terms, request_line(head));
  io().consume(head.size);
  disarm();
  data.content = exchange->open_body(head.body, head.expects_continue);
  if (const std::optional<xf::error>& fault = exchange->body_fault()) {
    exchange->start(answer_for(*fault, ""));
  } else {
    exchange->start(call_handler(owner_, std::move(incoming)));
  }
  exchange_ = std::move(exchange);
  phase_ = phase::exchanging;
}

void h1_connection::write_whole(response& message, request_terms terms) {
  const bool client_keeps_alive = terms.keep_alive;
  if (owner_.draining()) terms.keep_alive = false;
  bytes& content = access::bytes_of(message.body());
  const h1::response_plan plan = plan_response(terms, message, content.size());
  const bool carried = terms.carries_body(plan.status);
  const bool copied = carried && content.size() <= largest_copied_body;
  net::detail::send_queue& output = io().output();
  h1::write_response_head(output.tail(), plan, message.headers(), copied ? content.view() : std::string_view());
  if (carried && !copied) output.push(std::move(content));
  io().flush_soon();
  if (terms.keep_alive) {
    become_idle();
  } else {
    wind_down(client_keeps_alive);
  }
}

void h1_connection::refuse(int status, std::string_view reason) {
  request_terms terms;
  terms.is_head = io().input().starts_with("HEAD ");
  response message = plain_answer(status, reason);
  write_whole(message, terms);
  lingers_ = true;
}

bool h1_connection::continue_exchange() noexcept {
  exchange_->advance();
  if (!exchange_->done()) return false;
  const h1_exchange::sequel sequel = exchange_->what_follows();
  if (sequel == h1_exchange::sequel::tunnel) {
    phase_ = phase::switching;
    return false;
  }
  exchange_.reset();
  if (sequel == h1_exchange::sequel::next_request) {
    become_idle();
  } else {
    wind_down(sequel == h1_exchange::sequel::linger || !io().input().empty());
  }
  return true;
}

void h1_connection::become_idle() noexcept {
  phase_ = phase::idle;
  set_timer(owner_.options().idle_timeout);
}

void h1_connection::wind_down(bool client_may_send_more) noexcept {
  phase_ = phase::flushing;
  lingers_ = client_may_send_more;
  disarm();
}

bool h1_connection::continue_winding_down() noexcept {
  if (!io().input().empty()) lingers_ = true;
  const parting_stage stage = continue_parting(io(), lingers_);
  if (stage == parting_stage::over) {
    close();
  } else if (stage == parting_stage::lingering && std::exchange(phase_, phase::lingering) == phase::flushing) {
    set_timer(linger_time);
  }
  return false;
}

// A client that is still reading an answer cannot know that the connection is closing, and may send a request.
bool h1_connection::owes_client() const noexcept { return !io().drained() || io().backlog_below() != 0; }

void h1_connection::linger_on() noexcept {
  tail_.look(io(), linger_time);
  if (tail_.was_held() && !tail_.has_stalled()) return set_timer(linger_time);
  tail_.close(io());
}

void h1_connection::close() noexcept {
  phase_ = phase::closing;
  disarm();
  io().close();
}

void h1_connection::on_time() noexcept {
  if (phase_ == phase::exchanging) {
    exchange_->on_time();
  } else if (phase_ == phase::idle && !io().drained()) {
    become_idle();
  } else if (phase_ == phase::in_head && io().accepts_output()) {
    try {
      refuse(408, "the head did not arrive in time");
    } catch (...) {
      io().abort();
    }
  } else if (phase_ == phase::lingering) {
    linger_on();
  } else {
    wind_down(owes_client());
  }
  advance();
}

}  // namespace xf::http::detail
