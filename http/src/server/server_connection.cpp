#include "http/src/server/server_connection.hpp"

#include <utility>

#include "http/src/h1/machine.hpp"
#include "http/src/h2/machine.hpp"
#include "http/src/message/spare_handles.hpp"
#include "http/src/server/server_exchange.hpp"

namespace xf::http::detail {
namespace {

// Enough of it to tell it from any HTTP/1 request, and no more than the parser has seen when it refuses it.
constexpr std::string_view start_of_http2_preface = h2::client_preface.substr(0, 12);
constexpr clock::duration time_to_confirm_goaway = std::chrono::seconds(1);
constexpr clock::duration time_to_close_at_deadline = std::chrono::milliseconds(100);
constexpr std::size_t most_handlers = (std::size_t{1} << 21) - 1;

}  // namespace

server_connection::server_connection(const entrance& door, net::stream accepted, version spoken) noexcept
    : coarse_timer([](coarse_timer& self) noexcept { static_cast<server_connection&>(self).on_time(); }),
      entrance_(door),
      stream_(std::move(accepted)),
      version_(spoken) {
  io().set_observer(this);
  if (multiplexes() || !io().input().empty() || io().input_over() || is_leaving()) io().notify_soon();
  set_timer(owner().options().head_timeout);
}

server_connection::~server_connection() {
  if (driver_ == nullptr || !driver_->gave_up_transport()) io().set_observer(nullptr);
}

void server_connection::on_stream_event() noexcept {
  if (phase_ < phase::flushing) choose_machine();
  if (driver_ != nullptr && (phase_ < phase::flushing || has_exchanges() || driver_->holds_memory())) {
    if (is_leaving() && (is_unwelcome() || !multiplexes())) announce_shutdown();
    {
      const spare_handles between_requests(stream_);
      driver_->take_turn();
    }
    if (driver_->gave_up_transport()) return owner().remove(*this);
    for (std::uint32_t left = driver_->machine().take_refused_streams(); left != 0; --left)
      owner().count(refusal_cause::streams);
    owner().note_freed_memory();
  }
  if (phase_ < phase::flushing) follow_machine();
  if (phase_ >= phase::flushing) continue_winding_down();
  if (phase_ == phase::closing && io().released() && !has_exchanges()) owner().remove(*this);
}

void server_connection::choose_machine() noexcept {
  if (version_ == version::by_preface && io().input().starts_with(start_of_http2_preface)) {
    version_ = version::http_2;
    driver_.reset();
  }
  if (driver_ != nullptr || (io().input().empty() && !multiplexes())) return;
  try {
    std::unique_ptr<machine> made;
    if (multiplexes()) {
      made = std::make_unique<h2::machine>(owner().machine_options());
    } else {
      made = std::make_unique<h1::machine>(owner().machine_options());
    }
    driver_ = std::make_unique<driver>(stream_, std::move(made), *this, owner().account());
  } catch (...) {
    log_dropped_connection();
    io().abort();
  }
}

void server_connection::on_request(stream_handle opened, message_event& event) {
  if (!multiplexes()) version_ = version::http_1;
  had_request_ = has_new_request_ = true;
  if (is_leaving()) announce_shutdown();
  try {
    static_cast<void>(new server_exchange(*this, *driver_, std::move(opened), event, owner().number_request()));
  } catch (...) {
    log_dropped_connection();
    throw;
  }
}

// A client can reset a stream and open another at once, so only the count keeps handlers that outlive their streams
// within the limit.
bool server_connection::admit(exchange& asking, bool may_take_connection) noexcept {
  if (handlers_ >= std::min(owner().options().max_streams, most_handlers)) {
    turned_handler_away_ = true;
  } else if (driver_->is_backed_up() || (may_take_connection && !multiplexes() && driver_->awaits_flush())) {
    asking.wake_when_sent();
  } else if (!driver_->take_start()) {
    asking.wake_next_turn();
  } else {
    return true;
  }
  return false;
}

void server_connection::handler_ended() noexcept {
  --handlers_;
  if (!turned_handler_away_) return;
  turned_handler_away_ = false;
  for (exchange& each : driver_->exchanges()) {
    if (static_cast<server_exchange&>(each).awaits_admission()) each.wake();
  }
}

void server_connection::send_interim(std::uint32_t request_number, int status, const headers& fields) {
  if (driver_ == nullptr) return;
  for (exchange& each : driver_->exchanges()) {
    auto& served = static_cast<server_exchange&>(each);
    if (served.number() == request_number) return served.send_interim(status, fields);
  }
}

// A client is ready for a connection to close between two requests, but not before its first. Only HTTP/2 can
// close without the chance that a request is on its way.
bool server_connection::is_unwelcome() const noexcept {
  if (!is_leaving()) return false;
  return entrance_.welcomes == welcome::none ||
         (had_request_ && (multiplexes() || entrance_.welcomes == welcome::a_first));
}

void server_connection::announce_shutdown() noexcept {
  driver_->machine().announce_shutdown();
  if (!multiplexes() || phase_ >= phase::announcing || has_announced_) return;
  has_announced_ = true;
  phase_ = phase::announcing;
  set_timer(time_to_confirm_goaway);
}

void server_connection::on_pong() noexcept {
  if (phase_ == phase::announcing) go_away();
}

void server_connection::follow_machine() noexcept {
  if (driver_ != nullptr && driver_->machine().over()) {
    return wind_down(driver_->machine().ending() == connection_ending::linger);
  }
  if (driver_ != nullptr && is_at_rest() && !has_exchanges() && !driver_->holds_memory()) driver_.reset();
  if (is_at_rest() && (!io().accepts_output() || io().input_over())) return wind_down(false);
  if (is_at_rest() && is_unwelcome()) return go_away();
  if (!io().accepts_output() && !has_exchanges()) return wind_down(false);
  steer_timer();
}

// Only a request puts the time off, so pings cannot keep a connection.
void server_connection::steer_timer() noexcept {
  if (phase_ == phase::announcing) return;
  phase now = has_exchanges() ? phase::busy : phase::idle;
  if (now == phase::idle && phase_ == phase::fresh && !had_request_) now = phase::fresh;
  if (driver_ != nullptr && driver_->machine().in_head()) now = phase::in_head;

  const bool time_runs_on = !has_new_request_ && (phase_ == now || (phase_ == phase::fresh && now == phase::in_head));
  phase_ = now;
  has_new_request_ = false;
  if (time_runs_on) return;
  if (now == phase::busy) return disarm();
  set_timer(now == phase::idle ? owner().options().idle_timeout : owner().options().head_timeout);
}

// A client that is still reading an answer cannot know that the connection is closing, and may send a request.
void server_connection::go_away() noexcept {
  if (is_at_rest()) return wind_down(!io().drained() || io().bytes_in_flight() != 0);
  phase_ = phase::busy;
  disarm();
  driver_->machine().go_away();
  driver_->turn_soon();
}

// A driver may stay for the sake of bytes that are still going out, and must take no further request.
void server_connection::wind_down(bool lingers) noexcept {
  if (driver_ != nullptr && is_at_rest()) driver_->machine().go_away();
  phase_ = phase::flushing;
  lingers_ = lingers;
  disarm();
}

void server_connection::continue_winding_down() noexcept {
  if (phase_ == phase::closing) return;
  net::detail::stream_core& stream = io();
  if (!stream.input().empty()) lingers_ = heard_more_ = true;
  stream.consume(stream.input().size());
  if (lingers_) stream.end_output();

  const bool is_broken = stream.failure() || stream.closed_locally();
  if (!is_broken && !stream.drained()) return stream.notify_when_sent();
  if (!is_broken && lingers_ && !stream.input_over()) {
    if (phase_ == phase::flushing) set_timer(linger_time);
    phase_ = phase::lingering;
    return;
  }
  phase_ = phase::closing;
  disarm();
  if (!stream.closed_locally()) stream.close();
}

// A multiplexing client sends frames as it reads what its own system holds, and those would fail on a closed
// connection. So one that was slow, or still sends, gets the write timeout to close it itself.
void server_connection::linger_on() noexcept {
  const tail_progress::finding tail = tail_.look(io(), linger_time);
  const bool sends_as_it_reads = multiplexes() && driver_ != nullptr && !driver_->machine().failure();
  const bool still_reads = sends_as_it_reads ? heard_more_ || tail_.was_slow() : tail.was_held;
  heard_more_ = false;
  if (still_reads && !tail.has_stalled) return set_timer(linger_time);
  tail.is_held ? io().abort() : io().close();
}

// If it has said all that it had to, the system still delivers that.
void server_connection::abort() noexcept {
  if (!has_exchanges() && io().drained() && !io().closed_locally()) return io().close(time_to_close_at_deadline);
  io().abort();
}

// The timer was set when it fell idle.
clock::duration server_connection::idle_time() const noexcept {
  if ((phase_ != phase::idle && phase_ != phase::fresh) || !armed() || !io().drained()) return {};
  const clock::duration limit = phase_ == phase::idle ? owner().options().idle_timeout : owner().options().head_timeout;
  return limit - std::clamp(deadline() - owner().loop().now(), clock::duration(), limit);
}

void server_connection::evict() noexcept {
  if (driver_ != nullptr) {
    driver_->machine().go_away();
    driver_->take_turn();
  }
  phase_ = phase::closing;
  disarm();
  io().close();
}

void server_connection::on_time() noexcept {
  if (phase_ == phase::lingering) return linger_on();
  if (phase_ == phase::idle && !io().drained()) return set_timer(owner().options().idle_timeout);
  if (phase_ == phase::announcing && !tail_.look(io(), time_to_confirm_goaway).has_stalled && tail_.was_slow()) {
    return set_timer(time_to_confirm_goaway);
  }
  if (phase_ == phase::in_head && multiplexes()) owner().count(refusal_cause::slow_head);
  phase_ == phase::in_head ? driver_->machine().expire_head() : go_away();
  on_stream_event();
}

}  // namespace xf::http::detail
