#include <algorithm>

#include "http/src/h2/session.hpp"
#include "http/src/h2/tunnel_end.hpp"
#include "http/src/message/known_fields.hpp"

namespace xf::http::h2 {
namespace {

constexpr std::size_t largest_window = std::size_t{4} << 20;
constexpr std::size_t window_growth_factor = 4;
constexpr clock::duration time_to_answer_a_ping = std::chrono::seconds(2);

}  // namespace

void stream::note_fields(const field_block& block) {
  wake();
  if (!has_head_) {
    has_head_ = on_head(block);
    input_timer_.disarm();
    return;
  }
  trailers_too_large_ = block.too_large();
  trailers_ = detail::trailers_among(block.lines());
}

void stream::note_data(std::string_view data) {
  received_ += data.size();
  if (!discarding_) arrived_.append(data);
  wake();
}

void stream::note_peer_finished() noexcept {
  peer_finished_ = true;
  wake();
}

void stream::await_head(clock::duration limit) noexcept {
  if (input_is_cut()) return reset(NGHTTP2_CANCEL);
  if (!input_timer_.armed()) loop().arm(input_timer_, limit);
}

bool stream::input_is_cut() const noexcept { return !peer_finished_ && (closed() || session_.saw_input_end_); }

net::stream stream::open_tunnel() {
  tunnel_ = new tunnel_end(*this, session_.io());
  wake();
  return net::detail::adopt_stream(tunnel_);
}

void stream::follow_input() noexcept {
  if (tunnel_ != nullptr) tunnel_->follow_carrier();
  if (discarding_ && !peer_finished_ && !closed()) follow_discarding();
}

void stream::discard_input(std::uint64_t most, clock::duration patience) noexcept {
  arrived_.clear();
  discarding_ = true;
  discard_until_ = most != 0 ? received_ + most + 1 : 0;
  discard_patience_ = patience;
  wake();
}

void stream::follow_discarding() noexcept {
  const bool goes_on = received_ < discard_until_ && !input_is_cut();
  if (goes_on) open_window(received_ - released_);
  if (!finished_) return;
  if (!goes_on) return stop_peer();
  if (!input_timer_.armed()) loop().arm(input_timer_, discard_patience_);
}

// curl 7.88 loses an answer that it reads together with the reset. A ping that names the stream keeps the two apart.
void stream::stop_peer() noexcept {
  if (stopping_ == stopping::due || input_is_cut()) return reset(NGHTTP2_NO_ERROR);
  if (std::exchange(stopping_, stopping::pinged) == stopping::pinged) return;
  session_.ping_for(id_);
  loop().arm(input_timer_, time_to_answer_a_ping);
}

void stream::note_ping_answered() noexcept {
  if (stopping_ != stopping::pinged) return;
  stopping_ = stopping::due;
  wake();
}

// A window starts small, so that streams which nobody reads cost little, and grows as they are read.
void stream::open_window(std::size_t size) noexcept {
  released_ += size;
  if (size == 0 || closed() || peer_finished_) return;
  session_.insist(nghttp2_session_consume_stream(session_.library(), id_, size));
  if (released_ < window_ / 2 || discarding_) return;
  const std::size_t wanted = std::min(window_ * window_growth_factor, largest_window);
  const std::size_t growth = std::min(wanted - window_, session_.spare_window_);
  if (growth == 0) return;
  session_.spare_window_ -= growth;
  window_ += growth;
  session_.insist(nghttp2_session_set_local_window_size(session_.library(), NGHTTP2_FLAG_NONE, id_,
                                                        static_cast<std::int32_t>(window_)));
}

void stream::on_input_time() noexcept {
  if (!has_head_) return session_.fail(NGHTTP2_ENHANCE_YOUR_CALM, "a head did not arrive in time");
  discard_until_ = 0;
  stopping_ = stopping::due;
  wake();
}

}  // namespace xf::http::h2
