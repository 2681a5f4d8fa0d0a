#include <algorithm>
#include <utility>

#include "http/internal/websocket_key.hpp"
#include "http/src/h2/head_writer.hpp"
#include "http/src/h2/machine.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/known_fields.hpp"
#include "http/src/message/semantics.hpp"

namespace xf::http::h2 {
namespace {

using detail::after_head;
using detail::headers_access;
using detail::outgoing_head;

constexpr std::size_t queue_high_water = std::size_t{64} * 1024;
// No other frame may come between those of a head, and no peer takes more than this.
constexpr std::size_t largest_sent_head = std::size_t{1} << 20;

bool asks_to_upgrade(const outgoing_head& head) noexcept {
  return head.method == "GET" && head.follows == after_head::nothing && detail::offers_upgrade(head.fields);
}

// A proxy that is told the length would choose HTTP/1's framing by length, which has no place for trailers,
// and curl stops reading at the length.
std::optional<std::uint64_t> length_to_announce(const outgoing_head& head) noexcept {
  return head.expects_trailers() ? std::nullopt : head.length;
}

void check_size(const headers& fields, std::string_view target = {}) {
  if (headers_access::wire(fields).size() + target.size() < largest_sent_head) return;
  throw exception(error_kind::range, "HTTP/2", "a head of 1 MiB or more cannot be sent");
}

}  // namespace

// Only the server's settings say whether an extended CONNECT may be sent.
bool stream::takes_head(const outgoing_head& head) const noexcept {
  return closed_ || machine_.has_peer_settings() || !asks_to_upgrade(head);
}

void stream::send_head(const outgoing_head& head) {
  if (closed_) return;
  check_size(head.fields, head.target);
  machine_.serves() ? send_response_head(head) : send_request_head(head);
}

// A block that is half written has changed the encoder's table, so the connection cannot go on without it.
template <class Filler>
void stream::write_head(bool ends, Filler fill) {
  try {
    head_writer block(machine_.encoder_, machine_.last_fields_, machine_.out());
    fill(block);
    block.finish(id, ends);
  } catch (...) {
    machine_.run_out_of_memory();
    throw;
  }
  machine_.guard_.note_head_sent();
  note_written(ends);
}

void stream::send_response_head(const outgoing_head& head) {
  const int status = head.status == 101 ? 200 : head.status;
  sent_head_ = head.follows != after_head::another_head;
  write_head(head.follows == after_head::nothing, [&](head_writer& block) {
    block.add_status(status);
    if (!head.date.empty() && !headers_access::has_any(head.fields, detail::known::date)) block.add("date", head.date);
    block.add_all(head.fields);
    if (const auto length = length_to_announce(head); length && status != 204) block.add_length(*length);
  });
  if (sent_head_ && detail::asks_to_close(head.fields)) machine_.go_away();
}

void stream::send_request_head(const outgoing_head& head) {
  const std::string_view host = head.fields.get("host").value_or(head.authority);
  detail::check_request_line(head.method, head.target, host);
  headers without_key;
  if (asks_to_upgrade(head)) {
    if (!machine_.peer_.allows_extended_connect) {
      throw exception(error_kind::unsupported, "", "the server cannot switch protocols over HTTP/2");
    }
    std::string_view choices = head.fields.get("upgrade").value_or("");
    const std::optional<std::string_view> key = head.fields.get(detail::websocket_key_field);
    upgrade_ = std::make_unique<upgrade>(
        upgrade{std::string(detail::trim(detail::take_until(choices, ','))), key ? detail::websocket_proof(*key) : ""});
    without_key = head.fields;
    without_key.erase(detail::websocket_key_field);
  }
  if (head.method == "HEAD") request_ = request_kind::head;
  if (head.method == "CONNECT" || upgrade_ != nullptr) request_ = request_kind::connect;

  machine_.number(*this);
  send_window_ = machine_.peer_.initial_window;
  sent_head_ = true;
  write_head(head.follows == after_head::nothing && request_ != request_kind::connect, [&](head_writer& block) {
    block.add(":method", upgrade_ != nullptr ? "CONNECT" : head.method);
    block.add(":authority", host);
    if (head.method != "CONNECT") {
      block.add(":scheme", head.secure ? "https" : "http");
      block.add(":path", head.target);
    }
    if (upgrade_ != nullptr) block.add(":protocol", upgrade_->protocol);
    block.add_all(upgrade_ != nullptr ? without_key : head.fields, detail::known::host);
    if (const auto length = length_to_announce(head)) block.add_length(*length);
  });
}

bool stream::takes_data() const noexcept { return !closed_ && queued_ < queue_high_water; }

// Many streams take turns at the connection, so each needs less.
std::size_t stream::room() const noexcept {
  const std::size_t share = std::max(largest_frame, 8 * queue_high_water / (machine_.streams_.size() + 1));
  const std::int64_t wanted = std::min(send_window_, static_cast<std::int64_t>(share));
  return static_cast<std::size_t>(std::max<std::int64_t>(wanted - static_cast<std::int64_t>(queued_), 0));
}

void stream::send_data(bytes data) {
  if (closed_ || data.empty()) return;
  if (queued_ == 0) data_frames_at_last_look_ = machine_.data_frames_sent_;
  queue_.push(std::move(data));
  queued_ = queue_.size();
  continue_sending();
}

void stream::send_end(bytes last_data, const headers& trailers) {
  if (closed_ || sent_end_ || ending_ != ending::unknown) return;
  // With nobody else waiting, a body that fits one frame has no turn to wait for.
  if (queued_ == 0 && trailers.empty() && last_data.size() <= sendable() && machine_.sends_at_once()) {
    std::ranges::copy(last_data, write_data_header(last_data.size(), true));
    return note_written(true);
  }
  check_size(trailers);
  trailers_ = trailers;
  send_data(std::move(last_data));
  ending_ = ending::whole;
  continue_sending();
}

void stream::break_off() noexcept {
  if (closed_ || sent_end_ || ending_ != ending::unknown) return;
  ending_ = ending::broken;
  if (queued_ == 0) reset(error_code::internal_error, nullptr);
}

// The end of a message needs no window, and no turn.
void stream::continue_sending() {
  if (closed_) return;
  if (queued_ != 0) {
    if (!entry::linked() && send_window_ > 0) machine_.scheduler_.add(*this);
  } else if (ending_ == ending::broken) {
    reset(error_code::internal_error, nullptr);
  } else if (ending_ == ending::whole && !sent_end_ && trailers_.empty()) {
    write_data_header(0, true);
    note_written(true);
  } else if (ending_ == ending::whole && !sent_end_) {
    write_head(true, [&](head_writer& block) { block.add_all(trailers_, detail::head_only_fields); });
  }
}

std::size_t stream::sendable() const noexcept {
  return static_cast<std::size_t>(
      std::clamp<std::int64_t>(std::min(send_window_, machine_.send_window_), 0, largest_frame));
}

char* stream::write_data_header(std::size_t size, bool ends) {
  const frame_header header{size, frame_type::data, ends ? flag::end_stream : flag::none, id};
  char* const payload = header.write(machine_.out().prepare(frame_header_size + size));
  machine_.out().commit(frame_header_size + size);
  send_window_ -= static_cast<std::int64_t>(size);
  machine_.note_data_sent(size);
  return payload;
}

bool stream::write_frame() {
  std::size_t size = std::min(queued_, sendable());
  const bool ends = size == queued_ && ending_ == ending::whole && trailers_.empty();
  for (char* at = write_data_header(size, ends); size != 0;) {
    const std::string_view piece = queue_.front().substr(0, size);
    at = std::ranges::copy(piece, at).out;
    size -= piece.size();
    queue_.consume(piece.size());
  }
  queued_ = queue_.size();
  data_frames_at_last_look_ = machine_.data_frames_sent_;
  machine_.report(*this);
  note_written(ends);
  continue_sending();
  return queued_ == 0 && ending_ == ending::unknown;
}

void stream::note_written(bool ends) noexcept {
  last_byte_at_ = machine_.written();
  sent_end_ = ends;
  close_if_done();
}

bool stream::change_send_window(std::int64_t change) noexcept {
  send_window_ += change;
  if (send_window_ <= 0) entry::unlink();
  if (send_window_ > 0 && queued_ != 0 && !entry::linked()) machine_.scheduler_.add(*this);
  return send_window_ <= largest_stream_id;
}

void stream::set_priority(h2::priority stated) noexcept {
  entry::unlink();
  priority = stated;
  change_send_window(0);
}

bool stream::window_is_shut() const noexcept { return queued_ != 0 && sendable() == 0; }

// A stream that only waits for its turn at the connection's window is not stalled.
bool stream::is_stalled() noexcept {
  const std::uint64_t frames = machine_.data_frames_sent_;
  const bool others_moved = std::exchange(data_frames_at_last_look_, frames) != frames;
  return window_is_shut() && (send_window_ <= 0 || !others_moved);
}

}  // namespace xf::http::h2
