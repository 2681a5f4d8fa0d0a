// The ways in which a socket ends.
#include "net/internal/native_address.hpp"
#include "websocket/src/socket/socket_core.hpp"

namespace xf::websocket::detail {
namespace {

constexpr clock::duration answer_time = std::chrono::seconds(1);
constexpr clock::duration linger_time = std::chrono::seconds(2);
constexpr clock::duration close_timeout_at_stop = std::chrono::seconds(1);

}  // namespace

// The first cause stands, and no other thread reads it before `has_closed_`.
void socket_core::set_status(std::uint16_t code, std::string_view reason) noexcept {
  if (code_ != 0) return;
  code_ = code;
  try {
    if (!reason.empty()) reason_ = std::make_unique<const std::string>(reason);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the code says enough
  }
}

void socket_core::watch_handler(xf::detail::state_base* handler) noexcept {
  handler_ = handler;
  if (backlog_ != nullptr) backlog_->handler.reset();
  if (handler == nullptr || !has_closed()) return;
  try {
    backlog& all = waiting();
    all.handler = std::make_unique<handler_watch>(*this, *handler, close_timeout_);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a shutdown still cancels it
  }
}

void socket_core::enter(phase next, clock::duration limit) noexcept {
  phase_ = next;
  if (next > phase::answering && !has_closed()) {
    has_closed_.store(true, std::memory_order_release);
    watch_handler(handler_);
  }
  loop().arm(*this, limit);
  advance_soon();
}

void socket_core::end_input(ending how, std::uint16_t code, std::string_view reason) noexcept {
  set_status(code, reason);
  ending_ = how;
  reader_.discard();
  if (phase_ == phase::open) {
    enter(phase::answering, answer_time);
  } else if (phase_ <= phase::closing) {
    conclude();
  }
}

void socket_core::close(std::uint16_t code, std::string_view reason) noexcept {
  set_status(code, reason);
  if (code == close_code::abnormal) {
    if (released()) return;
    io().abort();
    release_stream(close_timeout_);
  } else if (phase_ == phase::open || (phase_ == phase::answering && has_waiting_sends())) {
    enter(phase::flushing, close_timeout_);
    steer_closing();
  } else if (phase_ == phase::answering) {
    conclude();
  }
}

void socket_core::steer_closing() noexcept {
  const net::detail::stream_core& stream = io();
  if (phase_ == phase::answering) {
    if (!stream.accepts_output() || (!handler_is_busy_ && !has_message() && !has_waiting_sends())) conclude();
  } else if (phase_ == phase::flushing && !has_waiting_sends()) {
    if (ending_ == ending::none) {
      send_close();
      phase_ = phase::closing;
    } else {
      conclude();
    }
  }
  if (phase_ == phase::lingering && stream.input_over()) release_stream(close_timeout_);
  if (phase_ == phase::releasing && stream.released()) {
    phase_ = phase::released;
    disarm();
    reader_.discard();
    writer_.discard();
    io().set_observer(nullptr);
    retire();
  }
}

void socket_core::send_close() noexcept {
  if (!writes_messages()) return;
  try {
    writer_.write_close(io().output(), code_, reason_ != nullptr ? *reason_ : std::string_view());
    io().flush_soon();
  } catch (...) {
    io().fail(xf::detail::current_error());
  }
}

// After a violation the peer may still be sending, and closing then would be a reset that can destroy the close frame.
// After a handshake a client waits, so that the server is the one to keep the connection's last state.
void socket_core::conclude() noexcept {
  if (ending_ != ending::cut) send_close();
  if (ending_ == ending::violation) io().end_output();
  if (ending_ == ending::violation || (ending_ == ending::close_frame && role_ == role::client)) {
    enter(phase::lingering, linger_time);
  } else {
    release_stream(close_timeout_);
  }
}

void socket_core::release_stream(clock::duration limit) noexcept {
  if (ending_ == ending::none) ending_ = ending::cut;
  enter(phase::releasing, limit);
  io().close(limit);
}

void socket_core::on_time() noexcept {
  if (phase_ == phase::open) {
    try {
      keep_alive();
    } catch (...) {
      io().fail(xf::detail::current_error());
    }
  } else if (phase_ == phase::answering) {
    conclude();
  } else if (phase_ == phase::lingering) {
    release_stream(close_timeout_);
  } else {
    io().fail(net::detail::error_at("close the WebSocket to", io().peer(), error_kind::timeout,
                                    "the closing handshake did not end in time"));
  }
}

void socket_core::on_last_handle() noexcept { close(close_code::normal, {}); }

void socket_core::on_loop_stop() noexcept {
  close(close_code::going_away, {});
  if (has_waiting_sends()) advance();  // what only waits to be compressed or copied goes out as it is
  if (!released()) release_stream(std::min<clock::duration>(close_timeout_, close_timeout_at_stop));
}

}  // namespace xf::websocket::detail
