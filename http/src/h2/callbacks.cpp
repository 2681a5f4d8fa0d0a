#include "http/src/h2/callbacks.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>

// New in 1.67. Weak, since the library that runs may be newer than its header.
// NOLINTNEXTLINE(readability-redundant-declaration)
extern "C" [[gnu::weak]] void nghttp2_option_set_glitch_rate_limit(nghttp2_option*, std::uint64_t, std::uint64_t);

namespace xf::http::h2 {
namespace {

constexpr std::size_t frame_header_size = 9;
constexpr std::size_t largest_frame = 16384;
// A peer need not fill its frames, and compression can make text longer.
constexpr std::size_t spare_continuations = 8;
constexpr std::size_t largest_sent_head = std::size_t{1} << 20;

std::string_view as_text(const std::uint8_t* data, std::size_t size) noexcept {
  return {reinterpret_cast<const char*>(data), size};
}

template <auto Function>
struct for_nghttp2;

// Gives a callback its session, and keeps its exceptions out of C.
template <class Result, class... Args, Result (*Function)(session&, Args...)>
struct for_nghttp2<Function> {
  static Result call(nghttp2_session* /*library*/, Args... args, void* self) noexcept {
    try {
      return Function(*static_cast<session*>(self), args...);
    } catch (...) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }
};

// Without this, some versions of nghttp2 drop such a field and let the message through.
int refuse_field(nghttp2_session* /*library*/, const nghttp2_frame* /*frame*/, nghttp2_rcbuf* /*name*/,
                 nghttp2_rcbuf* /*value*/, std::uint8_t /*flags*/, void* /*self*/) noexcept {
  return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

bool ends_stream(const nghttp2_frame& frame) noexcept { return (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0; }

}  // namespace

const nghttp2_data_provider callbacks::data_source{{}, for_nghttp2<measure_data>::call};

const nghttp2_session_callbacks* callbacks::table() {
  // Never freed, since a loop may make a connection while the program exits.
  static const nghttp2_session_callbacks* const made = [] {
    nghttp2_session_callbacks* all = nullptr;
    checked(nghttp2_session_callbacks_new(&all));
    nghttp2_session_callbacks_set_on_begin_frame_callback(all, for_nghttp2<on_frame_begun>::call);
    nghttp2_session_callbacks_set_on_begin_headers_callback(all, for_nghttp2<on_block_begun>::call);
    nghttp2_session_callbacks_set_on_header_callback(all, for_nghttp2<on_field>::call);
    nghttp2_session_callbacks_set_on_invalid_header_callback2(all, refuse_field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(all, for_nghttp2<on_frame>::call);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(all, for_nghttp2<on_data>::call);
    nghttp2_session_callbacks_set_on_stream_close_callback(all, for_nghttp2<on_closed>::call);
    nghttp2_session_callbacks_set_on_frame_send_callback(all, for_nghttp2<on_sent>::call);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(all, for_nghttp2<on_not_sent>::call);
    nghttp2_session_callbacks_set_send_data_callback(all, for_nghttp2<write_data>::call);
    return all;
  }();
  return made;
}

nghttp2_session* callbacks::open_library(session& owner, const session_terms& terms) {
  nghttp2_option* options = nullptr;
  checked(nghttp2_option_new(&options));
  const std::unique_ptr<nghttp2_option, void (*)(nghttp2_option*)> owned(options, nghttp2_option_del);
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_max_continuations(options, (terms.max_head / largest_frame) + spare_continuations);
  nghttp2_option_set_max_send_header_block_length(options, largest_sent_head);
  // `flood_guard` does the counting. 1.67 and 1.68 would count the data that was under way when a stream was reset.
  if (nghttp2_option_set_glitch_rate_limit != nullptr) {
    nghttp2_option_set_glitch_rate_limit(options, INT32_MAX, INT32_MAX);
  }

  nghttp2_mem memory = owner.memory_.hooks();
  nghttp2_session* library = nullptr;
  const auto open = terms.role == role::server ? nghttp2_session_server_new3 : nghttp2_session_client_new3;
  checked(open(&library, table(), &owner, options, &memory));
  return library;
}

// Null for a stream that has been reset from this side.
stream* callbacks::find(session& self, std::int32_t id) noexcept {
  return static_cast<stream*>(nghttp2_session_get_stream_user_data(self.library(), id));
}

int callbacks::object(session& self, std::uint32_t code, std::string_view reason) noexcept {
  self.offence_ = {code, reason};
  return NGHTTP2_ERR_CALLBACK_FAILURE;
}

// nghttp2 cannot tell a stream that a client skipped from one that has closed, and would ignore a head on either.
int callbacks::on_frame_begun(session& self, const nghttp2_frame_hd* header) {
  if (header->type != NGHTTP2_HEADERS || nghttp2_session_check_server_session(self.library()) == 0) return 0;
  const std::int32_t id = header->stream_id;
  if (id > self.skipped_between_.first && id < self.skipped_between_.second) {
    return object(self, NGHTTP2_PROTOCOL_ERROR, "a new stream has a lower number than an earlier one");
  }
  if (id <= self.highest_id_ && nghttp2_session_find_stream(self.library(), id) == nullptr) self.ignored_head_ = true;
  if (id - 2 > self.highest_id_) self.skipped_between_ = {self.highest_id_, id};
  self.highest_id_ = std::max(self.highest_id_, id);
  return 0;
}

int callbacks::on_block_begun(session& self, const nghttp2_frame* frame) {
  self.arriving_.clear();
  if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
    self.accept_stream(frame->hd.stream_id);
  }
  return 0;
}

int callbacks::on_field(session& self, const nghttp2_frame* /*frame*/, const std::uint8_t* name, std::size_t name_size,
                        const std::uint8_t* value, std::size_t value_size, std::uint8_t /*flags*/) {
  self.arriving_.add(as_text(name, name_size), as_text(value, value_size));
  return self.arriving_.is_bomb() ? object(self, NGHTTP2_ENHANCE_YOUR_CALM, "a head is far past the size limit") : 0;
}

int callbacks::on_frame(session& self, const nghttp2_frame* frame) {
  const std::uint8_t type = frame->hd.type;
  if (type == NGHTTP2_SETTINGS) self.has_peer_settings_ = true;
  if (type == NGHTTP2_GOAWAY) note_goaway(self, frame->goaway, "the peer ended the connection with ");
  if (type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK) != 0) note_ping_answered(self, frame->ping);
  if (type == NGHTTP2_DATA) ++self.taken_data_frames_;
  if (type != NGHTTP2_HEADERS && type != NGHTTP2_DATA) return 0;
  if (stream* subject = find(self, frame->hd.stream_id)) {
    if (type == NGHTTP2_HEADERS) subject->note_fields(self.arriving_);
    if (ends_stream(*frame)) subject->note_peer_finished();
  }
  if (type == NGHTTP2_HEADERS) self.arriving_.clear();
  return 0;
}

void callbacks::note_ping_answered(session& self, const nghttp2_ping& frame) noexcept {
  std::int32_t id = 0;
  std::memcpy(&id, frame.opaque_data, sizeof id);
  if (id == 0) return self.on_ping_answered();
  if (stream* subject = find(self, id)) subject->note_ping_answered();
}

void callbacks::note_goaway(session& self, const nghttp2_goaway& frame, std::string_view who) {
  if (frame.error_code == NGHTTP2_NO_ERROR || self.failure_) return;
  self.failure_ =
      xf::error(error_kind::protocol, "HTTP/2", std::string(who) + nghttp2_http2_strerror(frame.error_code));
}

int callbacks::on_data(session& self, std::uint8_t /*flags*/, std::int32_t id, const std::uint8_t* data,
                       std::size_t size) {
  checked(nghttp2_session_consume_connection(self.library(), size));
  self.guard_.note_data();
  if (stream* subject = find(self, id)) subject->note_data(as_text(data, size));
  return 0;
}

int callbacks::on_closed(session& self, std::int32_t id, std::uint32_t code) {
  if (stream* subject = find(self, id)) subject->note_closed(code);
  return 0;
}

int callbacks::on_sent(session& self, const nghttp2_frame* frame) {
  if (frame->hd.type == NGHTTP2_GOAWAY) note_goaway(self, frame->goaway, "the peer's frames caused a ");
  // Had the two been queued together, nghttp2 would have sent the ping first.
  if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.last_stream_id == INT32_MAX) self.ping();
  if (frame->hd.type == NGHTTP2_GOAWAY || frame->hd.type == NGHTTP2_RST_STREAM) self.forgives_late_frames_ = true;
  if (frame->hd.type != NGHTTP2_HEADERS) return 0;
  self.guard_.note_head_sent();
  // The frame is written after this call.
  if (stream* subject = find(self, frame->hd.stream_id)) subject->note_sent(self.written_ + 1, ends_stream(*frame));
  return 0;
}

int callbacks::on_not_sent(session& self, const nghttp2_frame* frame, int why) {
  if (frame->hd.type != NGHTTP2_HEADERS || why != NGHTTP2_ERR_FRAME_SIZE_ERROR) return 0;
  stream* const subject = find(self, frame->hd.stream_id);
  if (subject == nullptr) return 0;
  // nghttp2 closes a request's stream itself. The server has not heard of it, and would take a reset for an offence.
  if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) subject->note_closed(NGHTTP2_INTERNAL_ERROR);
  subject->reset(NGHTTP2_INTERNAL_ERROR);
  return 0;
}

ssize_t callbacks::measure_data(session& self, std::int32_t id, std::uint8_t* /*unused*/, std::size_t most,
                                std::uint32_t* flags, nghttp2_data_source* source) {
  stream* const subject = find(self, id);
  source->ptr = subject;
  if (subject == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  return subject->measure_frame(most, *flags);
}

int callbacks::write_data(session& self, nghttp2_frame* frame, const std::uint8_t* header, std::size_t size,
                          nghttp2_data_source* source) {
  stream& subject = *static_cast<stream*>(source->ptr);
  self.io().output().tail().prepare(frame_header_size + size);
  self.write(as_text(header, frame_header_size));
  subject.write_frame(size);
  subject.note_sent(self.written_, ends_stream(*frame));
  self.guard_.note_data_sent(size);
  return self.io().room() == 0 ? NGHTTP2_ERR_PAUSE : 0;
}

}  // namespace xf::http::h2
