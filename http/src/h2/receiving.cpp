#include <algorithm>
#include <memory>
#include <string>

#include "http/src/h2/head_reader.hpp"
#include "http/src/h2/machine.hpp"

namespace xf::http::h2 {
namespace {

using detail::event_kind;
using detail::message_event;
using detail::reset_cause;

// A peer need not fill its frames, and compression can make text longer.
constexpr std::size_t spare_continuations = 8;
constexpr std::size_t most_settings_in_a_frame = 32;
constexpr std::size_t priority_size = 5;

void require_of_frame(bool holds, const char* reason) { require(holds, error_code::protocol_error, reason); }

void require_size(bool holds) { require(holds, error_code::frame_size_error, "a frame has the wrong size"); }

void check_dependency(std::uint32_t id, std::string_view priority) {
  require_of_frame(read_31_bits(priority) != id, "a stream depends on itself");
}

}  // namespace

// Returns false if the input ends inside something that it has to see whole.
bool machine::read_some(std::string_view& input, message_event& event) {
  if (data_.data_left + data_.padding_left != 0) {
    read_data(input, event);
    return true;
  }
  if (expecting_ == expecting::preface) return read_preface(input);
  if (input.size() < frame_header_size) return false;

  const frame_header header = frame_header::read(input);
  if (expecting_ == expecting::settings && (header.type != frame_type::settings || header.has(flag::ack))) {
    require_of_frame(false, serves() ? "the first frame is not SETTINGS" : "the server does not speak HTTP/2");
  }
  require(header.length <= largest_frame, error_code::frame_size_error, "a frame is too large");
  require_of_frame((header.type == frame_type::continuation) == (block_.stream_id != 0),
                   "the frames of a head do not follow one another");
  require(!guard_.flooded(), error_code::enhance_your_calm, "too many frames that do no work");
  if (header.type == frame_type::data) return begin_data(header, input, event);

  if (header.type == frame_type::headers) in_head_ = true;
  if (input.size() < frame_header_size + header.length) return false;
  const std::string_view payload = input.substr(frame_header_size, header.length);
  input.remove_prefix(frame_header_size + header.length);
  if (header.type != frame_type::window_update) guard_.note_frame_without_data();
  read_frame(header, payload, event);
  return true;
}

bool machine::read_preface(std::string_view& input) {
  require_of_frame(client_preface.starts_with(input.substr(0, client_preface.size())), "the preface is wrong");
  if (input.size() < client_preface.size()) return false;
  input.remove_prefix(client_preface.size());
  expecting_ = expecting::settings;
  return true;
}

// Null if the stream has closed.
stream* machine::find_opened(std::uint32_t id) {
  require_of_frame(id % 2 == 1 && id <= highest_id_, "a frame for a stream that was never opened");
  return find(id);
}

// What a client sent before it saw a reset or a GOAWAY is no fault, and only the highest such stream is remembered.
void machine::check_late_frame(std::uint32_t id) const {
  const bool is_excused = !serves() || id <= highest_reset_id_ || id > last_served_id_;
  require(is_excused, error_code::stream_closed, "a frame on a closed stream");
}

// The connection's window opens as data arrives, so that no stream can hold it shut. The streams' own bound the memory.
bool machine::begin_data(frame_header header, std::string_view& input, message_event& event) {
  const std::size_t prefix_size = header.has(flag::padded) ? 1 : 0;
  require_size(header.length >= prefix_size);
  if (input.size() < frame_header_size + prefix_size) return false;
  const std::size_t padding = prefix_size != 0 ? read_number<1>(input.substr(frame_header_size)) : 0;
  require_of_frame(prefix_size + padding <= header.length, "a frame's padding is longer than the frame");
  input.remove_prefix(frame_header_size + prefix_size);
  data_ = {.stream_id = header.stream_id,
           .data_left = header.length - prefix_size - padding,
           .padding_left = padding,
           .ends_stream = header.has(flag::end_stream)};

  window_owed_ += static_cast<std::uint32_t>(header.length);
  if (window_owed_ >= connection_window / 2) {
    write_words(frame_type::window_update, flag::none, 0, {std::exchange(window_owed_, 0)});
  }
  stream* const subject = find_opened(header.stream_id);
  if (subject == nullptr) check_late_frame(header.stream_id);
  if (data_.data_left == 0) guard_.note_frame_without_data();
  if (subject == nullptr || !subject->admit_data(header.length, data_.data_left, data_.ends_stream)) return true;
  if (data_.data_left != 0) guard_.note_data();
  if (data_.data_left == 0) subject->receive_data({}, data_.ends_stream, event);
  return true;
}

void machine::read_data(std::string_view& input, message_event& event) {
  std::size_t& left = data_.data_left != 0 ? data_.data_left : data_.padding_left;
  const std::string_view piece = input.substr(0, left);
  input.remove_prefix(piece.size());
  left -= piece.size();
  stream* const subject = &left == &data_.data_left ? find(data_.stream_id) : nullptr;
  if (subject != nullptr) subject->receive_data(piece, data_.ends_stream && left == 0, event);
}

void machine::read_frame(frame_header header, std::string_view payload, message_event& event) {
  const bool is_for_connection = header.type == frame_type::settings || header.type == frame_type::ping ||
                                 header.type == frame_type::goaway || header.type == frame_type::priority_update;
  require_of_frame(!is_for_connection || header.stream_id == 0, "a frame for the connection names a stream");
  switch (header.type) {
    case frame_type::headers: return read_headers(header, payload, event);
    case frame_type::continuation: return read_continuation(header, payload, event);
    case frame_type::settings: return read_settings(header, payload);
    case frame_type::ping: return read_ping(header, payload, event);
    case frame_type::goaway: return read_goaway(payload);
    case frame_type::push_promise: return require_of_frame(false, "push is not enabled");
    case frame_type::window_update:
      require_size(payload.size() == 4);
      return read_window_update(header.stream_id, read_31_bits(payload));
    case frame_type::rst_stream:
      require_size(payload.size() == 4);
      if (stream* const subject = find_opened(header.stream_id)) {
        if (serves()) guard_.note_reset();
        subject->receive_reset(static_cast<error_code>(read_number<4>(payload)));
      }
      return;
    case frame_type::priority:
      require_of_frame(header.stream_id != 0, "a PRIORITY frame names no stream");
      require_size(payload.size() == priority_size);
      return check_dependency(header.stream_id, payload);
    case frame_type::priority_update:
      require_of_frame(serves(), "a server sent PRIORITY_UPDATE");
      require_size(payload.size() >= 4);
      require_of_frame(read_31_bits(payload) != 0, "a PRIORITY_UPDATE frame names no stream");
      if (stream* const subject = find(read_31_bits(payload)))
        subject->set_priority(priority::parse(payload.substr(4)));
      return;
    default: return;
  }
}

void machine::read_headers(frame_header header, std::string_view payload, message_event& event) {
  require_of_frame(header.stream_id % 2 == 1, "a head for a stream that no client can open");
  const std::size_t padding_size = header.has(flag::padded) ? 1 : 0;
  const std::size_t prefix_size = padding_size + (header.has(flag::priority) ? priority_size : 0);
  require_size(payload.size() >= prefix_size);
  const std::size_t padding = padding_size != 0 ? read_number<1>(payload) : 0;
  require_of_frame(prefix_size + padding <= payload.size(), "a frame's padding is longer than the frame");
  if (header.has(flag::priority)) check_dependency(header.stream_id, payload.substr(padding_size));

  const std::string_view fragment = payload.substr(prefix_size, payload.size() - prefix_size - padding);
  block_ = {.stream_id = header.stream_id, .ends_stream = header.has(flag::end_stream)};
  header.has(flag::end_headers) ? read_block(fragment, event) : head_so_far_.append(fragment);
}

void machine::read_continuation(frame_header header, std::string_view payload, message_event& event) {
  require_of_frame(header.stream_id == block_.stream_id, "the frames of a head do not follow one another");
  require(++block_.continuations <= (options_.limits.head_size / largest_frame) + spare_continuations,
          error_code::enhance_your_calm, "a head has too many frames");
  head_so_far_.append(payload);
  if (!header.has(flag::end_headers)) return;
  const bytes whole = head_so_far_.take();
  read_block(whole.view(), event);
}

bool machine::opens_stream(std::uint32_t id) {
  if (!serves()) return false;
  require_of_frame(id <= skipped_between_.first || id >= skipped_between_.second,
                   "a new stream has a lower number than an earlier one");
  if (id <= highest_id_) return false;
  if (id - highest_id_ > 2) skipped_between_ = {highest_id_, id};
  highest_id_ = id;
  return true;
}

// Every block is decoded, wanted or not, since each may change the table.
void machine::read_block(std::string_view block, message_event& event) {
  const std::uint32_t id = std::exchange(block_.stream_id, 0);
  in_head_ = false;
  const bool is_request = opens_stream(id);
  stream* subject = is_request ? nullptr : find_opened(id);
  if (!is_request && subject == nullptr) check_late_frame(id);

  head_reader::kind expected = is_request ? head_reader::kind::request : head_reader::kind::trailers;
  if (subject != nullptr && subject->awaits_head()) expected = head_reader::kind::response;
  head_reader reader(expected, options_.limits, pseudo_fields_);
  for (hpack_decoder fields(decoder_table_, block); !fields.done();) {
    const field entry = fields.next();
    reader.add(entry, fields.note());
  }
  const detail::verdict judged = reader.finish(event.head);

  if (!is_request) {
    if (subject == nullptr) return;
    if (subject->input() == detail::input_state::ended) {
      return subject->reset(error_code::stream_closed, "a head after the end of its message");
    }
    if (reader.violation() != nullptr) return subject->reset(error_code::protocol_error, reader.violation());
    if (expected == head_reader::kind::trailers) return subject->receive_trailers(judged, block_.ends_stream, event);
    return subject->receive_head(reader, judged, block_.ends_stream, event);
  }

  if (going_away_ == going_away::yes) return;
  if (streams_.size() >= options_.max_streams) {
    ++refused_streams_;
    return write_reset(id, error_code::refused_stream);
  }
  last_served_id_ = id;
  if (reader.violation() != nullptr || (block_.ends_stream && event.head.length.value_or(0) != 0)) {
    return write_reset(id, error_code::protocol_error);
  }
  auto opened = std::make_unique<stream>(*this);
  opened->id = id;
  streams_.push_back(opened.get());
  opened.release()->receive_head(reader, judged, block_.ends_stream, event);
}

void machine::read_settings(frame_header header, std::string_view payload) {
  require_size(header.has(flag::ack) ? payload.empty() : payload.size() % setting_size == 0);
  if (header.has(flag::ack)) return;
  require(payload.size() / setting_size <= most_settings_in_a_frame, error_code::enhance_your_calm,
          "too many settings in a frame");
  if (!has_peer_settings()) peer_.max_streams = UINT32_MAX;
  const std::int64_t old_window = peer_.initial_window;
  for (; !payload.empty(); payload.remove_prefix(setting_size)) {
    const std::uint32_t value = read_number<4>(payload.substr(2));
    switch (static_cast<setting>(read_number<2>(payload))) {
      case setting::header_table_size: encoder_.set_limit(value); break;
      case setting::enable_push: require_of_frame(value <= (serves() ? 1 : 0), "a bad value for push"); break;
      case setting::max_concurrent_streams: peer_.max_streams = value; break;
      case setting::initial_window_size:
        require(value <= largest_stream_id, error_code::flow_control_error, "the initial window is too large");
        peer_.initial_window = value;
        break;
      case setting::max_frame_size:
        require_of_frame(value >= largest_frame && value < 1U << 24, "a bad size for frames");
        break;
      case setting::enable_connect_protocol:
        require_of_frame(value <= 1, "a bad value for extended CONNECT");
        peer_.allows_extended_connect = value == 1;
        break;
      default: break;
    }
  }
  for (std::size_t place = 0; peer_.initial_window != old_window && place < streams_.size(); ++place) {
    require(streams_[place]->change_send_window(peer_.initial_window - old_window), error_code::flow_control_error,
            "a window is too large");
  }
  expecting_ = expecting::frames;
  for (scheduler::entry& waiting : unnumbered_) report(static_cast<stream&>(waiting));
  guard_.note_reply(has_room());
  write_words(frame_type::settings, flag::ack, 0, {});
}

void machine::read_ping(frame_header header, std::string_view payload, message_event& event) {
  require_size(payload.size() == 8);
  if (!header.has(flag::ack)) {
    guard_.note_reply(has_room());
    return write_words(frame_type::ping, flag::ack, 0, {}, payload);
  }
  const std::uint32_t id = read_number<4>(payload);
  if (id == 0) event.kind = event_kind::pong;
  if (stream* const subject = find(id)) subject->receive_ping_answer();
}

void machine::read_goaway(std::string_view payload) {
  require_size(payload.size() >= 8);
  const auto code = static_cast<error_code>(read_number<4>(payload.substr(4)));
  if (code != error_code::no_error && !failure_) {
    failure_ =
        xf::error(error_kind::protocol, "HTTP/2", "the peer ended the connection with " + std::string(name_of(code)));
  }
  const std::uint32_t last = read_31_bits(payload);
  const bool processed_any = last != 0 && highest_id_ != 0;
  if (!serves()) close_streams_after(last, processed_any ? reset_cause::past_goaway : reset_cause::refused);
  peer_goes_away_ = true;
  end_if_finished();
}

void machine::read_window_update(std::uint32_t id, std::uint32_t increment) {
  guard_.note_window_update(id == 0, increment);
  if (id == 0) {
    require_of_frame(increment != 0, "a window grows by nothing");
    send_window_ += increment;
    return require(send_window_ <= largest_stream_id, error_code::flow_control_error, "a window is too large");
  }
  stream* const subject = find_opened(id);
  if (subject == nullptr) return;
  if (increment == 0) return subject->reset(error_code::protocol_error, "a window grows by nothing");
  if (!subject->change_send_window(increment)) subject->reset(error_code::flow_control_error, "a window is too large");
}

}  // namespace xf::http::h2
