#include "http/src/h2/session.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <string>

#include "http/src/h2/callbacks.hpp"

namespace xf::http::h2 {
namespace {

// The connection's window opens as data arrives, so that no stream can hold it shut. The streams' own bound the memory.
constexpr std::int32_t connection_window = std::int32_t{1} << 30;

std::uint32_t as_setting(std::size_t size) noexcept {
  return static_cast<std::uint32_t>(std::min<std::size_t>(size, INT32_MAX));
}

void append_word(xf::detail::byte_buffer& out, std::uint32_t word) {
  for (int shift = 24; shift >= 0; shift -= 8) {
    *out.prepare(1) = static_cast<char>(word >> shift);
    out.commit(1);
  }
}

// After a fatal error nghttp2 may only be destroyed, so it cannot write this frame.
bytes goaway_frame(std::int32_t last_stream, std::uint32_t code, std::string_view reason) {
  xf::detail::byte_buffer frame;
  append_word(frame, static_cast<std::uint32_t>((8 + reason.size()) << 8) | NGHTTP2_GOAWAY);
  frame.append({"\0\0\0\0\0", 5});
  append_word(frame, static_cast<std::uint32_t>(last_stream));
  append_word(frame, code);
  frame.append(reason);
  return frame.take();
}

std::uint32_t code_for(ssize_t fatal_result) noexcept {
  switch (fatal_result) {
    case NGHTTP2_ERR_FLOODED:
    case NGHTTP2_ERR_TOO_MANY_CONTINUATIONS: return NGHTTP2_ENHANCE_YOUR_CALM;
    case NGHTTP2_ERR_BAD_CLIENT_MAGIC: return NGHTTP2_PROTOCOL_ERROR;
    default: return NGHTTP2_INTERNAL_ERROR;
  }
}

}  // namespace

int checked(int result) {
  if (result == NGHTTP2_ERR_NOMEM) throw std::bad_alloc();
  if (result < 0) throw exception(error_kind::protocol, "HTTP/2", nghttp2_strerror(result));
  return result;
}

session::session(net::stream transport, const session_terms& terms)
    : transport_(std::move(transport)),
      library_(callbacks::open_library(*this, terms)),
      arriving_(terms.max_head),
      guard_(terms.role == role::server ? NGHTTP2_CLIENT_MAGIC_LEN : 0, as_setting(terms.max_streams),
             io().loop().now()),
      forgives_late_frames_(terms.role == role::client) {
  const bool serves = terms.role == role::server;
  const std::array<nghttp2_settings_entry, 4> settings{{
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, as_setting(terms.max_streams)},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, as_setting(terms.max_head)},
      {serves ? NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL : NGHTTP2_SETTINGS_ENABLE_PUSH, serves ? 1U : 0U},
      {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},  // their tree would take a tenth of a server's time
  }};
  checked(nghttp2_submit_settings(library(), NGHTTP2_FLAG_NONE, settings.data(), settings.size() - (serves ? 0 : 1)));
  checked(nghttp2_session_set_local_window_size(library(), NGHTTP2_FLAG_NONE, 0, connection_window));
  // The settings must be the first frame, even if the first that comes is answered with GOAWAY.
  send();
  io().set_observer(this);
  io().notify_soon();
}

session::~session() { io().set_observer(nullptr); }

void session::on_stream_event() noexcept {
  in_turn_ = true;
  if (memory_.ran_out()) io().fail(xf::error::out_of_memory());
  receive();
  // Sending closes the streams that nghttp2 has refused, before any acts on what came.
  send();
  refuse_late_frames();
  follow_transport();
  run_due();
  send();
  run_due();
  in_turn_ = false;

  const bool output_is_full = io().room() == 0;
  if (!due_.empty() || (has_frames_ && !over() && !output_is_full && io().accepts_output())) io().notify_soon();
  if (output_is_full || !awaiting_flush_.empty()) io().notify_when_sent();
  settle();
}

// It reads even when it cannot write. Two peers that both paused would wait for each other, and a reset must get in.
void session::receive() noexcept {
  const std::string_view input = io().input();
  if (input.empty() || over()) return;
  on_input();
  guard_.count(input, io().loop().now());
  const ssize_t result =
      nghttp2_session_mem_recv(library(), reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
  io().consume(std::min(input.size(), io().input().size()));
  has_frames_ = true;
  if (offence_) {
    fail(offence_->code, offence_->reason);
  } else if (result < 0) {
    fail(code_for(result), nghttp2_strerror(static_cast<int>(result)));
  } else if (guard_.saw_bad_priority()) {
    fail(NGHTTP2_PROTOCOL_ERROR, "a PRIORITY frame for no stream, or for one that depends on itself");
  } else if (guard_.flooded() || nghttp2_session_get_outbound_queue_size(library()) > guard_.burst()) {
    fail(NGHTTP2_ENHANCE_YOUR_CALM, "too many frames that do no work");
  }
}

// Once begun it stops only between two frames, where the callback for DATA asks it to.
void session::send() noexcept {
  if (!has_frames_ || over() || io().room() == 0 || !io().accepts_output()) return;
  // Only now, or a stream that began while the frame waited for room would be both served and called refused.
  if (std::exchange(owes_goaway_, false)) {
    const std::int32_t last = nghttp2_session_get_last_proc_stream_id(library());
    insist(nghttp2_submit_goaway(library(), NGHTTP2_FLAG_NONE, last, NGHTTP2_NO_ERROR, nullptr, 0));
  }
  try {
    const std::uint8_t* data = nullptr;
    while (const int size = checked(static_cast<int>(nghttp2_session_mem_send(library(), &data)))) {
      write({reinterpret_cast<const char*>(data), static_cast<std::size_t>(size)});
    }
  } catch (...) {
    const xf::error why = xf::detail::current_error();
    io().fail(why);
    return end(why);
  }
  has_frames_ = io().room() == 0;
  if (!io().output().empty()) io().flush_soon();
  if (nghttp2_session_want_read(library()) == 0 && nghttp2_session_want_write(library()) == 0) return end(failure_);
  if (!saw_input_end_) return;
  for (stream& each : streams_) {
    if (each.window_is_shut()) each.reset(NGHTTP2_CANCEL);
  }
}

void session::write(std::string_view data) {
  io().output().tail().append(data);
  written_ += data.size();
}

// nghttp2 forgets a stream as it closes, and then ignores its frames. Only a reset from here excuses those, and one may
// still be in the queue.
void session::refuse_late_frames() noexcept {
  if (forgives_late_frames_ || over() || (!ignored_head_ && guard_.data_frames() == taken_data_frames_)) return;
  if (nghttp2_session_get_outbound_queue_size(library()) == 0)
    fail(NGHTTP2_STREAM_CLOSED, "a frame on a closed stream");
}

void session::follow_transport() noexcept {
  net::detail::stream_core& below = io();
  if (!below.lost_output()) {
    // A layer such as TLS may hold as much again, and tells only whether it holds anything.
    const std::uint64_t held = below.drained() ? 0 : below.output().size() + below.limits().high_water;
    if (written_ > flushed_ + held) {
      flushed_ = written_ - held;
      due_.splice(awaiting_flush_);
    }
  }
  if (!below.input_over()) return;
  if (!broken_ && (below.failure() || below.dismissed())) {
    broken_ = true;
    end(below.failure().value_or(xf::error(error_kind::closed, "HTTP/2", "the connection was closed")));
  } else if (!std::exchange(saw_input_end_, true)) {
    has_frames_ = true;
    for (stream& each : streams_) each.wake();
  }
}

void session::run_due() noexcept {
  xf::detail::list<turn> now;
  now.splice(due_);
  while (turn* next = now.pop_front()) static_cast<stream*>(next)->advance();
}

void session::turn_soon() noexcept {
  has_frames_ = true;
  if (!in_turn_) io().notify_soon();
}

void session::wake_all(xf::detail::list<turn>& waiting) noexcept {
  if (waiting.empty()) return;
  due_.splice(waiting);
  turn_soon();
}

void session::insist(int result) noexcept {
  if (result == NGHTTP2_ERR_NOMEM) io().fail(xf::error::out_of_memory());
  turn_soon();
}

void session::go_away() noexcept {
  if (over() || std::exchange(going_away_, true)) return;
  owes_goaway_ = true;
  turn_soon();
}

void session::announce_shutdown() noexcept {
  if (!over() && !going_away_) insist(nghttp2_submit_shutdown_notice(library()));
}

void session::ping_for(std::int32_t id) noexcept {
  if (over()) return;
  std::array<std::uint8_t, sizeof nghttp2_ping::opaque_data> name{};
  std::memcpy(name.data(), &id, sizeof id);
  insist(nghttp2_submit_ping(library(), NGHTTP2_FLAG_NONE, name.data()));
}

void session::fail(std::uint32_t code, std::string_view reason) noexcept {
  if (over()) return;
  if (io().accepts_output()) {
    try {
      const bytes frame = goaway_frame(nghttp2_session_get_last_proc_stream_id(library()), code, reason);
      write(frame.view());
      io().flush_soon();
    } catch (const std::bad_alloc&) {
      io().abort();
    }
  }
  end(xf::error(error_kind::protocol, "HTTP/2", reason));
}

void session::end(const std::optional<xf::error>& why) noexcept {
  if (!failure_) failure_ = why;
  library_.reset();
  arriving_.clear();
  for (stream& each : streams_) each.note_closed(stream::ended_with_session);
  turn_soon();
}

}  // namespace xf::http::h2
