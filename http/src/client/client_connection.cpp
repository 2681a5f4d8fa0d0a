#include "http/src/client/client_connection.hpp"

#include <xfuture/tls/session.hpp>

#include "http/src/client/client_exchange.hpp"
#include "http/src/h1/machine.hpp"
#include "http/src/h2/machine.hpp"

namespace xf::http::detail {
namespace {

// However many a server allows.
constexpr std::size_t most_streams = 256;
// It is what a stream holds when the relay's own client stops reading.
// Three frames, since four would not fit in one block of 64 KiB.
constexpr std::uint32_t window_of_a_relay = 48 * 1024;

}  // namespace

client_connection::client_connection(net::stream connected, http2_mode mode, const client_options& options,
                                     account_handle budget)
    : loop_object(net::detail::core_on_its_loop(connected, "use a connection").loop()),
      stream_(std::move(connected)),
      machine_options_{role::client, {.head_size = options.max_head}, most_streams},
      budget_(std::move(budget)),
      born_(loop().now()) {
  try {
    const std::optional<tls::session> secured = tls::session_of(stream_);
    driver::listener& told = *this;
    if (mode == http2_mode::prior_knowledge || (secured && secured->alpn() == "h2")) {
      if (options.raw) machine_options_.largest_window = window_of_a_relay;
      liveness_.emplace(driver_.emplace(stream_, std::make_unique<h2::machine>(machine_options_), told, budget_));
    } else {
      driver_.emplace(stream_, std::make_unique<h1::machine>(machine_options_), told, budget_);
    }
  } catch (...) {
    retire();
    throw;
  }
  idle_timer_.set_background(true);
  io().set_observer(this);
  driver_->turn_soon();
}

void client_connection::open(call_state& request, const proxy_server* proxy) {
  static_cast<void>(new client_exchange(*this, *driver_, driver_->machine().open_stream(), request, proxy));
  if (liveness_) liveness_->note_request(requests_ == 0);
  ++requests_;
  report_load();
}

// Without multiplexing, whatever is left after an answer would be taken for the next one.
bool client_connection::usable() const noexcept {
  const bool is_sound = liveness_ ? !liveness_->lost() : io().input().empty();
  return is_sound && driver_->machine().stream_limit() != 0 && io().accepts_output() && !io().input_over();
}

void client_connection::close() noexcept {
  driver_->turn_soon();
  if (origin_ != nullptr) std::exchange(origin_, nullptr)->remove(*this);
}

connection_info client_connection::info() const {
  return {stream_.peer(), io().released() ? net::address() : stream_.local(), tls::session_of(stream_), multiplexes()};
}

void client_connection::note_answer() noexcept {
  has_served_ = true;
  if (liveness_) liveness_->note_answer();
}

void client_connection::request_ended(bool gave_up) noexcept {
  --requests_;
  if (liveness_ && origin_ != nullptr) liveness_->note_request_ended(gave_up, requests_ == 0);
  report_load();
}

// One that carries a single request keeps its place in the pool until that has ended, whatever comes after.
void client_connection::report_load() noexcept {
  if (origin_ == nullptr) return;
  if (!multiplexes() && requests_ != 0) return origin_->place(*this, false, false);
  if (!usable()) return close();
  const bool has_room = requests_ < driver_->machine().stream_limit() && !(liveness_ && liveness_->in_doubt());
  origin_->place(*this, has_room, has_room && requests_ == 0);
}

void client_connection::on_stream_event() noexcept {
  driver_->take_turn();
  report_load();
  if (origin_ != nullptr || !driver_->exchanges().empty()) return;
  if (!driver_->gave_up_transport()) {
    driver_->machine().go_away();
    driver_->take_turn();
    io().set_observer(nullptr);
    io().close();
  }
  liveness_.reset();
  driver_.reset();
  stream_ = {};
  retire();
  drop_handle();
}

// The transport closes itself.
void client_connection::on_loop_stop() noexcept {
  for (exchange& each : driver_->exchanges()) {
    static_cast<client_exchange&>(each).end_as(future_state::closed, xf::error::closed());
  }
}

}  // namespace xf::http::detail
