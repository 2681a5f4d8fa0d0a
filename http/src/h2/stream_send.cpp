#include <algorithm>

#include "http/src/h2/callbacks.hpp"
#include "http/src/h2/session.hpp"
#include "http/src/message/known_fields.hpp"

namespace xf::http::h2 {
namespace {

constexpr std::size_t queue_high_water = std::size_t{64} * 1024;
constexpr std::size_t most_sent_out_of_turn = std::size_t{16} * 1024;

}  // namespace

field_list& stream::fields() noexcept { return session_.leaving_; }

field_list& stream::new_fields() noexcept {
  fields().clear();
  return fields();
}

void stream::send_interim_head() {
  if (closed()) return;
  const field_list& list = fields();
  checked(
      nghttp2_submit_headers(session_.library(), NGHTTP2_FLAG_NONE, id_, nullptr, list.data(), list.size(), nullptr));
  session_.turn_soon();
}

void stream::send_head(bool has_body) {
  if (closed()) return;
  const field_list& list = fields();
  const nghttp2_data_provider* const source = has_body ? &callbacks::data_source : nullptr;
  if (id_ == 0) {
    id_ = checked(nghttp2_submit_request(session_.library(), nullptr, list.data(), list.size(), source, this));
  } else {
    checked(nghttp2_submit_response(session_.library(), id_, list.data(), list.size(), source));
  }
  sent_head_ = true;
  if (!has_body) ending_ = ending::whole;
  session_.turn_soon();
}

bool stream::has_room() const noexcept { return queue_.size() < queue_high_water; }

void stream::write(bytes data) {
  if (closed() || data.empty()) return;
  queue_.push(std::move(data));
  if (queue_.size() > most_sent_out_of_turn && std::exchange(owes_sharing_, false)) {
    const nghttp2_extpri in_turns{.urgency = NGHTTP2_EXTPRI_DEFAULT_URGENCY, .inc = 1};
    session_.insist(nghttp2_session_change_extpri_stream_priority(session_.library(), id_, &in_turns, 0));
  }
  resume_sending();
}

void stream::finish(const headers& trailers) {
  if (closed() || ending_ != ending::unknown) return;
  if (!trailers.empty()) own_trailers_ = trailers;
  ending_ = ending::whole;
  resume_sending();
}

void stream::break_off() noexcept {
  if (!sent_head_ || (queue_.empty() && deferred_)) return reset(NGHTTP2_INTERNAL_ERROR);
  if (closed() || ending_ != ending::unknown) return;
  ending_ = ending::broken;
  resume_sending();
}

void stream::resume_sending() noexcept {
  if (!output_timer_.armed()) time_output();
  if (std::exchange(deferred_, false)) session_.insist(nghttp2_session_resume_data(session_.library(), id_));
  session_.turn_soon();
}

ssize_t stream::measure_frame(std::size_t most, std::uint32_t& flags) {
  if (queue_.empty() && ending_ == ending::broken) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  if (queue_.empty() && ending_ == ending::unknown) {
    deferred_ = true;
    return NGHTTP2_ERR_DEFERRED;
  }
  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (queue_.size() > most || ending_ != ending::whole) return static_cast<ssize_t>(std::min(most, queue_.size()));

  flags |= NGHTTP2_DATA_FLAG_EOF;
  if (!own_trailers_.empty()) {
    field_list& list = new_fields();
    list.add_all(own_trailers_, detail::head_only_fields);
    flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    checked(nghttp2_submit_trailer(session_.library(), id_, list.data(), list.size()));
  }
  return static_cast<ssize_t>(queue_.size());
}

void stream::write_frame(std::size_t size) {
  while (size != 0) {
    const std::string_view piece = queue_.front().substr(0, size);
    session_.write(piece);
    queue_.consume(piece.size());
    size -= piece.size();
  }
  session_.data_sent_at_ = loop().now();
  if (queue_.empty() && ending_ != ending::broken) {
    output_timer_.disarm();
  } else {
    time_output();
  }
}

void stream::note_sent(std::uint64_t written, bool is_last) noexcept {
  last_byte_at_ = written;
  finished_ = is_last;
  if (is_last) output_timer_.disarm();
  if (has_room()) wake();
}

std::size_t stream::unsent() const noexcept {
  const std::uint64_t in_session = last_byte_at_ - std::min(last_byte_at_, session_.flushed_);
  return queue_.size() + in_session + (ending_ != ending::unknown && !finished_ ? 1 : 0);
}

// While frames of its own are still to be written, each of them wakes it.
void stream::wake_when_sent() noexcept {
  if (!session_.in_turn_) return wake();
  if (!turn::linked() && last_byte_at_ > session_.flushed_) session_.awaiting_flush_.push_back(*this);
}

bool stream::lost_output() const noexcept { return finished_ ? session_.broken_ && unsent() != 0 : closed(); }

// nghttp2 asks for no frame while the window is shut, not even for an empty one that would end the stream.
bool stream::window_is_shut() const noexcept {
  if (closed() || !output_timer_.armed()) return false;
  return nghttp2_session_get_stream_remote_window_size(session_.library(), id_) == 0 ||
         nghttp2_session_get_remote_window_size(session_.library()) <= 0;
}

void stream::time_output() noexcept { loop().arm(output_timer_, session_.io().limits().write_timeout); }

// A stream that only waits for its turn is not stalled. Below the session, the transport has the same time limit.
void stream::on_output_time() noexcept {
  time_output();
  if (!window_is_shut()) return;
  const bool own_is_shut = nghttp2_session_get_stream_remote_window_size(session_.library(), id_) == 0;
  const clock::duration quiet_for = loop().now() - session_.data_sent_at_;
  stalled_ = own_is_shut || quiet_for >= session_.io().limits().write_timeout;
  if (stalled_) reset(NGHTTP2_CANCEL);
}

}  // namespace xf::http::h2
