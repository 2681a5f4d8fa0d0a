#include "http/src/h2/machine.hpp"

#include <algorithm>
#include <new>

namespace xf::http::h2 {
namespace {

using detail::connection_ending;
using detail::event_kind;
using detail::input_end;
using detail::reset_cause;

}  // namespace

machine::machine(const detail::machine_options& options)
    : detail::machine(true),
      options_(options),
      guard_(options.max_streams),
      expecting_(serves() ? expecting::preface : expecting::settings) {
  const std::initializer_list<std::pair<setting, std::size_t>> settings = {
      {setting::max_concurrent_streams, options.max_streams},
      {setting::max_header_list_size, options.limits.head_size},
      {serves() ? setting::enable_connect_protocol : setting::enable_push, serves() ? 1 : 0},
      {setting::initial_window_size, first_window()},
      {setting::no_rfc7540_priorities, 1}};
  if (!serves()) out().append(client_preface);
  const frame_header header{settings.size() * setting_size, frame_type::settings};
  char* at = header.write(out().prepare(frame_header_size + header.length));
  for (const auto& [name, value] : settings) {
    at = write_number<4>(write_number<2>(at, static_cast<std::size_t>(name)), std::min<std::size_t>(value, INT32_MAX));
  }
  out().commit(frame_header_size + header.length);
  write_words(frame_type::window_update, flag::none, 0, {connection_window - initial_window});
}

std::size_t machine::next(std::string_view input, input_end end, detail::message_event& event) {
  event.kind = event_kind::paused;
  event.last = false;
  std::string_view rest = input;
  try {
    while (!over() && event.kind == event_kind::paused && !rest.empty()) {
      if (!read_some(rest, event)) event.kind = event_kind::need_more;
    }
  } catch (const connection_error& fault) {
    fail(fault);
  }
  if (event.kind > event_kind::paused) return input.size() - rest.size();

  pseudo_fields_.release();
  if (end != input_end::open) follow_end_of_input(end);
  if (auto* const changed = static_cast<stream*>(news_.pop_front())) {
    event.kind = changed->input() == detail::input_state::cut ? event_kind::cut : event_kind::update;
    event.stream = changed;
  }
  return input.size() - rest.size();
}

// It stops when a stream runs dry, whose owner may have more, so that less urgent streams do not slip in between.
void machine::write_queued() {
  while (!over() && has_room() && send_window_ > 0) {
    auto* const chosen = static_cast<stream*>(scheduler_.take_next());
    if (chosen == nullptr) break;
    if (chosen->write_frame()) return;
  }
  // No window will ever open again.
  for (std::size_t place = saw_end_of_input_ ? streams_.size() : 0; place != 0;) {
    stream& each = *streams_[--place];
    if (each.window_is_shut()) each.reset(error_code::cancel, nullptr);
    place = std::min(place, streams_.size());
  }
}

void machine::note_data_sent(std::size_t size) noexcept {
  send_window_ -= static_cast<std::int64_t>(size);
  ++data_frames_sent_;
  guard_.note_data_sent(size);
}

// Numbers are given out late, so enough are kept back for all the streams that may be waiting for one.
std::size_t machine::stream_limit() const noexcept {
  const bool has_numbers = (largest_stream_id - highest_id_) / 2 > options_.max_streams;
  if (over() || peer_goes_away_ || going_away_ != going_away::no || !has_numbers) return 0;
  return std::clamp<std::size_t>(peer_.max_streams, 1, options_.max_streams);
}

detail::stream_handle machine::open_stream() {
  auto* const opened = new stream(*this);
  unnumbered_.push_back(*opened);
  return detail::stream_handle(opened);
}

void machine::number(stream& opened) {
  streams_.push_back(&opened);
  opened.entry::unlink();
  opened.id = highest_id_ = highest_id_ == 0 ? 1 : highest_id_ + 2;
}

stream* machine::find(std::uint32_t id) noexcept {
  const auto found = std::ranges::lower_bound(streams_, id, {}, &stream::id);
  return found != streams_.end() && (*found)->id == id ? *found : nullptr;
}

void machine::forget(stream& closed) noexcept {
  // The oldest usually ends first.
  auto found = streams_.begin();
  if (found != streams_.end() && *found != &closed)
    found = std::ranges::lower_bound(streams_, closed.id, {}, &stream::id);
  if (found != streams_.end() && *found == &closed) streams_.erase(found);
  end_if_finished();
}

void machine::report(stream& changed) noexcept {
  if (!changed.news_node::linked()) news_.push_back(changed);
}

// A server can still answer the requests that have come whole.
void machine::follow_end_of_input(input_end how) noexcept {
  if (how == input_end::broken || !serves()) return end(connection_ending::close);
  if (std::exchange(saw_end_of_input_, true)) return;
  in_head_ = false;
  for (std::size_t place = streams_.size(); place != 0; place = std::min(place, streams_.size())) {
    streams_[--place]->receive_end_of_input();
  }
  end_if_finished();
}

// The first of two GOAWAYs refuses no stream. The ping shows when the client has seen it (RFC 9113, section 6.8).
void machine::announce_shutdown() noexcept {
  if (going_away_ != going_away::no) return;
  going_away_ = going_away::announced;
  write_words(frame_type::goaway, flag::none, 0, {largest_stream_id, 0});
  ping();
}

void machine::go_away() noexcept {
  if (std::exchange(going_away_, going_away::yes) == going_away::yes) return;
  write_words(frame_type::goaway, flag::none, 0, {last_served_id_, 0});
  end_if_finished();
}

void machine::end_if_finished() noexcept {
  const bool takes_no_more = going_away_ == going_away::yes || peer_goes_away_ || saw_end_of_input_;
  if (takes_no_more && streams_.empty()) end(connection_ending::linger);
}

// The oldest first, so that requests which are sent again keep their order.
void machine::close_streams_after(std::uint32_t id, reset_cause cause) noexcept {
  while (!streams_.empty() && streams_.back()->id > id) {
    (*std::ranges::upper_bound(streams_, id, {}, &stream::id))->close(cause);
  }
  while (scheduler::entry* const waiting = unnumbered_.front()) static_cast<stream*>(waiting)->close(cause);
}

void machine::end(connection_ending how) noexcept {
  if (over()) return;
  ending_ = how;
  in_head_ = false;
  head_so_far_.clear();
  close_streams_after(0, reset_cause::connection_ended);
}

void machine::fail(connection_error fault) noexcept {
  if (over()) return;
  write_words(frame_type::goaway, flag::none, 0, {last_served_id_, static_cast<std::uint32_t>(fault.code)},
              fault.reason);
  failure_ = xf::error(error_kind::protocol, "HTTP/2", fault.reason);
  end(connection_ending::linger);
}

void machine::run_out_of_memory() noexcept {
  if (over()) return;
  drop_output();
  failure_ = xf::error::out_of_memory();
  end(connection_ending::abort);
}

void machine::write_words(frame_type type, std::uint8_t flags, std::uint32_t id,
                          std::initializer_list<std::uint32_t> words, std::string_view text) noexcept {
  if (over()) return;
  const frame_header header{(words.size() * 4) + text.size(), type, flags, id};
  try {
    char* at = header.write(out().prepare(frame_header_size + header.length));
    for (const std::uint32_t word : words) at = write_number<4>(at, word);
    std::ranges::copy(text, at);
    out().commit(frame_header_size + header.length);
  } catch (const std::bad_alloc&) {
    run_out_of_memory();
  }
}

void machine::write_reset(std::uint32_t id, error_code code) noexcept {
  guard_.note_reply(has_room());
  highest_reset_id_ = std::max(highest_reset_id_, id);
  write_words(frame_type::rst_stream, flag::none, id, {static_cast<std::uint32_t>(code)});
}

}  // namespace xf::http::h2
