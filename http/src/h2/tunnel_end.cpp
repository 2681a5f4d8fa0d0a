#include "http/src/h2/tunnel_end.hpp"

namespace xf::http::h2 {
namespace {

constexpr std::size_t most_moved_at_once = std::size_t{60} * 1024;
constexpr clock::duration time_for_peer_to_finish = std::chrono::seconds(2);

}  // namespace

tunnel_end::tunnel_end(stream& carrier, stream_core& connection) noexcept
    : stream_core(connection.loop(), connection.peer(), connection.limits()),
      carrier_(&carrier),
      connection_(&connection) {}

stream* tunnel_end::leave_carrier() noexcept {
  if (carrier_ != nullptr) carrier_->tunnel_ = nullptr;
  return std::exchange(carrier_, nullptr);
}

void tunnel_end::follow_carrier() noexcept {
  stream& carrier = *carrier_;
  if (!carrier.arrived_.empty()) {
    const bytes data = carrier.take_data();
    receive(data.view());
    if (carrier_ == nullptr) return;
  }
  if (reading()) carrier.open_window(carrier.received_ - carrier.released_);
  if (carrier.peer_finished() && !input_over()) peer_said_goodbye();
  if (carrier.input_is_cut()) return fail(carrier.why_closed());

  if (carrier.closed()) {
    if (!carrier.finished()) writing_failed(carrier.why_closed());
    leave_carrier();
  }
  if (awaits_carrier_ && carrier.has_room() && !releasing()) {
    awaits_carrier_ = holds_output();
    sent(0);
  }
}

void tunnel_end::update_reading() noexcept {
  if (carrier_ != nullptr) carrier_->wake();
}

void tunnel_end::write_some() noexcept {
  if (carrier_ == nullptr) return writing_failed(xf::error::closed());
  awaits_carrier_ = true;
  try {
    while (carrier_->has_room() && !carrier_->closed() && !output().empty()) {
      const std::string_view piece = output().front().substr(0, most_moved_at_once);
      carrier_->write(piece);
      sent(piece.size());
    }
  } catch (...) {
    fail(xf::detail::current_error());
  }
}

void tunnel_end::finish_writing() noexcept {
  if (carrier_ != nullptr) carrier_->finish({});
  writing_finished();
}

void tunnel_end::release_transport(parting how) noexcept {
  if (stream* const carrier = leave_carrier()) {
    if (how == parting::orderly) {
      carrier->finish({});
      carrier->discard_input(NGHTTP2_INITIAL_WINDOW_SIZE, time_for_peer_to_finish);
    } else {
      carrier->reset(NGHTTP2_CANCEL);
    }
  }
  transport_released();
}

}  // namespace xf::http::h2
