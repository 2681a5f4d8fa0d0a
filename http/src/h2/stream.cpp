#include "http/src/h2/stream.hpp"

#include <algorithm>
#include <utility>

#include "http/internal/websocket_key.hpp"
#include "http/src/h2/head_reader.hpp"
#include "http/src/h2/machine.hpp"
#include "http/src/message/reason.hpp"

namespace xf::http::h2 {
namespace {

using detail::event_kind;
using detail::input_state;
using detail::message_event;
using detail::reset_cause;

constexpr std::uint32_t window_growth_factor = 4;
constexpr const char* too_little_data = "less data than content-length announces";

}  // namespace

stream::stream(machine& owner) noexcept
    : machine_(owner), window_size_(owner.first_window()), send_window_(owner.peer_.initial_window) {}

stream::~stream() {
  news_node::unlink();
  machine_.spare_window_ += window_size_ - machine_.first_window();
}

void stream::receive_head(const head_reader& reader, detail::verdict judged, bool ends, message_event& event) {
  heard_peer_ = true;
  const bool is_interim = !machine_.serves() && event.head.status < 200;
  if (is_interim && ends) return reset(error_code::protocol_error, "an interim head ends the stream");
  if (machine_.serves()) priority = reader.priority();
  if (!is_interim && !judged.refused()) {
    has_head_ = true;
    if (!machine_.serves()) shape_response(event.head);
    length_left_ = event.head.length;
    if (ends && !end_input()) return;
    if (ends) event.head.length = 0;
  } else if (judged.refused()) {
    has_head_ = true;
    input_ = ends ? input_state::ended : input_state::stopped;
    close_if_done();
  }
  event.kind = judged.refused() ? event_kind::malformed : event_kind::head;
  event.fault = judged;
  event.last = ends;
  event.stream = this;
}

void stream::shape_response(detail::incoming_head& head) {
  head.starts_tunnel = request_ == request_kind::connect && head.status < 300;
  if (head.starts_tunnel) {
    head.length.reset();
  } else if (request_ == request_kind::head || detail::forbids_body(head.status)) {
    head.length = 0;
  }
  if (!head.starts_tunnel || upgrade_ == nullptr) return;
  head.status = 101;
  head.fields.add("Connection", "Upgrade");
  head.fields.add("Upgrade", upgrade_->protocol);
  if (!upgrade_->proof.empty()) head.fields.set(detail::websocket_accept_field, upgrade_->proof);
}

void stream::receive_trailers(detail::verdict judged, bool ends, message_event& event) noexcept {
  if (!ends) return reset(error_code::protocol_error, "trailers do not end the stream");
  const bool is_wanted = input_ == input_state::open;
  if (!end_input()) return;
  event.kind = judged.refused() ? event_kind::malformed : event_kind::end;
  if (!is_wanted) event.kind = event_kind::update;
  event.fault = judged;
  event.stream = this;
}

bool stream::admit_data(std::size_t frame_size, std::size_t data_size, bool ends) noexcept {
  if (input_ == input_state::ended) {
    reset(error_code::stream_closed, "data after the end of its message");
  } else if (!has_head_) {
    reset(error_code::protocol_error, "data before the head");
  } else if (frame_size > window_left_) {
    reset(error_code::flow_control_error, "data past the window");
  } else if (data_size > length_left_.value_or(data_size)) {
    reset(error_code::protocol_error, "more data than content-length announces");
  } else if (ends && data_size < length_left_.value_or(0)) {
    reset(error_code::protocol_error, too_little_data);
  } else {
    window_left_ -= static_cast<std::uint32_t>(frame_size);
    if (length_left_) *length_left_ -= data_size;
    if (frame_size != data_size) open_window(frame_size - data_size);
  }
  return !closed_;
}

void stream::receive_data(std::string_view data, bool ends, message_event& event) noexcept {
  const input_state before = input_;
  if (ends && !end_input()) return;
  if (input_ == input_state::dropping) {
    drop_input(may_drop_ - std::min<std::uint64_t>(may_drop_, data.size()));
  }
  event.stream = this;
  event.data = data;
  event.last = ends;
  if (before != input_state::open) {
    if (input_ != before) event.kind = event_kind::update;
  } else if (!data.empty()) {
    event.kind = event_kind::data;
  } else if (ends) {
    event.kind = event_kind::end;
    event.head.fields = {};
  }
}

// Returns false after resetting the stream.
bool stream::end_input() noexcept {
  if (length_left_.value_or(0) != 0) {
    reset(error_code::protocol_error, too_little_data);
    return false;
  }
  input_ = input_state::ended;
  close_if_done();
  return true;
}

// A window starts small, so that streams which nobody reads cost little, and grows as they are read.
void stream::open_window(std::size_t size) noexcept {
  if (closed_ || input_ != input_state::open) return;
  used_in_all_ += size;
  window_owed_ += static_cast<std::uint32_t>(size);
  std::uint32_t growth = 0;
  if (machine_.is_frugal_) {
    const std::uint32_t withheld = std::min(window_owed_, window_size_ - machine_.first_window());
    window_owed_ -= withheld;
    window_size_ -= withheld;
    machine_.spare_window_ += withheld;
  } else if (used_in_all_ >= window_size_ / 2) {
    const std::uint32_t wanted = std::min(window_size_ * window_growth_factor, machine_.options_.largest_window);
    growth = std::min(wanted - window_size_, machine_.spare_window_);
  }
  if (growth == 0 && window_owed_ < window_size_ / 2) return;
  machine_.spare_window_ -= growth;
  window_size_ += growth;
  const std::uint32_t increment = std::exchange(window_owed_, 0) + growth;
  window_left_ += increment;
  machine_.write_words(frame_type::window_update, flag::none, id, {increment});
}

void stream::drop_input(std::uint64_t most) noexcept {
  if (closed_ || (input_ != input_state::open && input_ != input_state::dropping)) return;
  if (!machine_.serves() && request_ != request_kind::connect) return cancel();
  const bool goes_on = most != 0 && has_head_ && length_left_.value_or(0) <= most;
  input_ = goes_on ? input_state::dropping : input_state::stopped;
  may_drop_ = most;
  if (goes_on && window_left_ < initial_window / 2) {
    window_left_ += initial_window;
    machine_.write_words(frame_type::window_update, flag::none, id, {initial_window});
  }
  close_if_done();
}

// curl 7.88 loses an answer that it reads together with the reset. A ping that names the stream keeps the two apart.
void stream::close_if_done() noexcept {
  if (!sent_end_ || closed_) return;
  if (input_ == input_state::ended) return close(reset_cause::none);
  if (input_ == input_state::cut) return cancel();
  if (input_ == input_state::stopped && !std::exchange(pinged_, true)) {
    machine_.write_words(frame_type::ping, flag::none, 0, {id, 0});
  }
}

void stream::receive_ping_answer() noexcept {
  if (pinged_) reset(error_code::no_error, nullptr);
}

void stream::receive_end_of_input() noexcept {
  if (input_ != input_state::ended) input_ = input_state::cut;
  machine_.report(*this);
  close_if_done();
}

void stream::receive_reset(error_code code) noexcept {
  reset_code_ = code;
  reset_cause cause = reset_cause::reset;
  if (code == error_code::refused_stream) cause = reset_cause::refused;
  if (code == error_code::http_1_1_required) cause = reset_cause::needs_http1;
  close(cause);
}

void stream::cancel() noexcept {
  const bool only_stops_peer = sent_end_ && input_ != input_state::open;
  reset(only_stops_peer ? error_code::no_error : error_code::cancel, nullptr);
}

void stream::reset(error_code code, const char* reason) noexcept {
  if (closed_) return;
  reset_code_ = code;
  reset_reason_ = reason;
  if (id != 0) machine_.write_reset(id, code);
  close(reset_cause::reset);
}

void stream::close(reset_cause cause) noexcept {
  if (std::exchange(closed_, true)) return;
  cause_ = cause;
  if (input_ != input_state::ended) input_ = input_state::cut;
  queue_.clear();
  queued_ = 0;
  entry::unlink();
  if (cause != reset_cause::none) machine_.report(*this);
  machine_.forget(*this);
}

xf::error stream::why_reset() const noexcept {
  if (cause_ != reset_cause::reset && reset_code_ == error_code::no_error) {
    return {error_kind::closed, "HTTP/2", "the server takes no more requests"};
  }
  const error_kind kind =
      reset_code_ == error_code::protocol_error || reset_reason_ != nullptr ? error_kind::protocol : error_kind::closed;
  const xf::error reset(kind, "the HTTP/2 stream was reset", name_of(reset_code_));
  return reset_reason_ != nullptr ? xf::error(kind, "", reset_reason_, reset) : reset;
}

void stream::release() noexcept {
  cancel();
  machine_.destroy(*this);
}

}  // namespace xf::http::h2
