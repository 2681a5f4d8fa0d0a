#include "http/src/h2/stream.hpp"

#include <string>

#include "http/src/h2/session.hpp"

namespace xf::http::h2 {

stream::stream(session& owner, std::int32_t id) noexcept
    : session_(owner),
      id_(id),
      input_timer_([](xf::detail::coarse_timer& self) noexcept { static_cast<timer&>(self).owner.on_input_time(); },
                   *this),
      output_timer_([](xf::detail::coarse_timer& self) noexcept { static_cast<timer&>(self).owner.on_output_time(); },
                    *this) {
  owner.streams_.push_back(*this);
  if (id != 0) nghttp2_session_set_stream_user_data(owner.library(), id, this);
}

stream::~stream() {
  list_node<stream>::unlink();
  turn::unlink();
  session_.spare_window_ += window_ - NGHTTP2_INITIAL_WINDOW_SIZE;
}

xf::detail::loop_core& stream::loop() const noexcept { return session_.io().loop(); }

void stream::wake() noexcept {
  turn::unlink();
  session_.due_.push_back(*this);
  if (!session_.in_turn_) session_.io().notify_soon();
}

void stream::reset(std::uint32_t code) noexcept {
  if (closed()) return;
  if (id_ != 0) {
    nghttp2_session_set_stream_user_data(session_.library(), id_, nullptr);
    session_.insist(nghttp2_submit_rst_stream(session_.library(), NGHTTP2_FLAG_NONE, id_, code));
    session_.forgives_late_frames_ = true;  // from 1.69 on, nghttp2 drops the frame if the peer's own reset comes first
  }
  note_closed(code);
}

void stream::note_closed(std::uint32_t code) noexcept {
  if (!closed()) close_code_ = code;
  input_timer_.disarm();
  output_timer_.disarm();
  wake();
}

xf::error stream::why_closed() const noexcept {
  if (stalled_) return {error_kind::timeout, "HTTP/2", "the peer took nothing within the write timeout"};
  if (session_.failure()) return *session_.failure();
  if (close_code_.value_or(ended_with_session) == ended_with_session) {
    return {error_kind::closed, "HTTP/2", "the connection was closed"};
  }
  const error_kind kind = close_code_ == NGHTTP2_PROTOCOL_ERROR ? error_kind::protocol : error_kind::closed;
  return {kind, "the HTTP/2 stream was reset", nghttp2_http2_strerror(close_code_.value_or(0))};
}

}  // namespace xf::http::h2
