#include "http/src/exchange/tunnel_end.hpp"

#include <new>
#include <utility>

namespace xf::http::detail {
namespace {

constexpr std::size_t most_moved_at_once = std::size_t{60} * 1024;
constexpr clock::duration time_for_peer_to_finish = std::chrono::seconds(2);

void end_message(exchange& carrier) noexcept {
  try {
    carrier.stream().send_end({}, {});
    carrier.wake();
  } catch (const std::bad_alloc&) {
    carrier.cancel_stream();
  }
}

}  // namespace

tunnel_end::tunnel_end(exchange& carrier) noexcept
    : stream_core(carrier.loop(), carrier.io().peer(), carrier.io().limits()),
      carrier_(&carrier),
      connection_(&carrier.io()) {}

exchange* tunnel_end::leave_carrier() noexcept {
  if (carrier_ != nullptr) carrier_->tunnel_ = nullptr;
  return std::exchange(carrier_, nullptr);
}

void tunnel_end::follow_carrier() noexcept {
  exchange& carrier = *carrier_;
  for (bytes data; !(data = carrier.receiver_.take_data()).empty();) {
    window_owed_ += data.size();
    receive(data.view());
    if (carrier_ == nullptr) return;
  }
  message_stream& below = carrier.stream();
  if (reading() && window_owed_ != 0) below.open_window(std::exchange(window_owed_, 0));
  const body_receiver::progress input = carrier.receiver_.state();
  if (input == body_receiver::progress::whole && !input_over()) peer_finished_cleanly();
  if (input > body_receiver::progress::whole) return fail(carrier.why_ended());

  if (below.closed()) {
    if (!below.sent_end()) writing_failed(carrier.why_ended());
    leave_carrier();
  }
  if (awaits_carrier_ && (below.takes_data() || below.closed()) && !releasing()) {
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
  if (!carrier_->stream().takes_data()) return;
  carrier_->wake();
  try {
    while (carrier_->stream().takes_data() && !output().empty()) {
      const std::string_view piece = output().front().substr(0, most_moved_at_once);
      carrier_->stream().send_data(piece);
      sent(piece.size());
    }
  } catch (...) {
    fail(xf::detail::current_error());
  }
}

void tunnel_end::finish_writing() noexcept {
  if (carrier_ != nullptr) end_message(*carrier_);
  writing_finished();
}

void tunnel_end::release_transport(close_mode how) noexcept {
  if (exchange* const carrier = leave_carrier()) {
    if (how == close_mode::graceful) {
      end_message(*carrier);
      carrier->drop_input(most_discarded, time_for_peer_to_finish);
    } else {
      carrier->cancel_stream();
    }
  }
  transport_released();
}

}  // namespace xf::http::detail
