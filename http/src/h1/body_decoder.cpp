#include "http/src/h1/body_decoder.hpp"

#include <algorithm>

#include "http/src/h1/field_scanner.hpp"
#include "http/src/message/known_fields.hpp"

namespace xf::http::h1 {

body_decoder::body_decoder(framing body, std::size_t trailers_limit, leniency faults) noexcept
    : trailers_limit_(static_cast<std::uint32_t>(std::clamp<std::size_t>(trailers_limit, 2, largest_head))),
      leniency_(faults) {
  if (body.kind == framing_kind::chunked) {
    state_ = state::size_line;
  } else if (body.kind == framing_kind::until_close) {
    state_ = state::until_close;
  } else if (body.has_body()) {
    state_ = state::counted;
    remaining_ = body.length;
  }
}

body_step body_decoder::step(std::string_view input) {
  const std::size_t consumed = skip_framing(input);
  if (state_ == state::done) return {consumed, body_event::end};
  if (state_ == state::refused) return {consumed, body_event::refused, {}, fault_};
  if (consumed == input.size()) return {consumed, body_event::need_more};
  const std::string_view data = take_data(input.substr(consumed));
  return {consumed + data.size(), body_event::data, data};
}

std::size_t body_decoder::skip_framing(std::string_view input) {
  std::string_view rest = input;
  while (!rest.empty()) {
    switch (state_) {
      case state::size_line: read_size_line(rest); break;
      case state::chunk_cr:
      case state::chunk_lf: read_chunk_end(rest); break;
      case state::trailers: read_trailers(rest); break;
      default: return input.size() - rest.size();
    }
  }
  return input.size();
}

bool body_decoder::forgive() noexcept {
  forgave_ = leniency_ == leniency::lenient;
  return forgave_;
}

std::string_view body_decoder::take_data(std::string_view rest) noexcept {
  if (state_ == state::until_close) return rest;
  const auto size = static_cast<std::size_t>(std::min<std::uint64_t>(remaining_, rest.size()));
  remaining_ -= size;
  if (remaining_ == 0) state_ = state_ == state::counted ? state::done : state::chunk_cr;
  return rest.substr(0, size);
}

void body_decoder::read_size_line(std::string_view& rest) noexcept {
  verdict result = unfinished;
  for (; result.incomplete() && !rest.empty(); rest.remove_prefix(1)) {
    const char c = rest.front();
    const bool ends_badly = (c == '\n' && line_.may_end()) || (c == '\r' && line_.after_blank());
    const bool is_forgiven = ends_badly && forgive();
    if (is_forgiven) line_.expect_line_feed();
    if (!is_forgiven || c == '\n') result = line_.feed(c, remaining_);
  }
  if (result.refused()) refuse(result);
  if (!result.complete()) return;

  const std::uint64_t owed = overhead_ + line_.length();
  overhead_ = static_cast<std::uint16_t>(owed - std::min(owed, free_chunk_line + remaining_));
  line_ = {};
  state_ = remaining_ == 0 ? state::trailers : state::chunk_data;
  if (overhead_ > most_chunk_overhead) refuse(refusal(400, "chunk extensions outweigh the data"));
}

void body_decoder::read_chunk_end(std::string_view& rest) noexcept {
  if (state_ == state::chunk_cr && rest.front() == '\n' && forgive()) state_ = state::chunk_lf;
  if (rest.front() != (state_ == state::chunk_cr ? '\r' : '\n')) {
    refuse(refusal(400, "a chunk's data is not followed by CRLF"));
    return;
  }
  rest.remove_prefix(1);
  state_ = state_ == state::chunk_cr ? state::chunk_lf : state::size_line;
}

// Takes one line at most, so that nothing of the next message is copied.
void body_decoder::read_trailers(std::string_view& rest) {
  std::string_view piece = rest.substr(0, trailers_limit_ - trailers_.size());
  if (const std::size_t line_feed = piece.find('\n'); line_feed != std::string_view::npos) {
    piece = piece.substr(0, line_feed + 1);
  }
  trailers_.append(piece);
  rest.remove_prefix(piece.size());
  if (piece.ends_with('\n') && !trailers_.view().ends_with("\r\n") && forgive()) {
    trailers_.truncate(trailers_.size() - 1);
    trailers_.append("\r\n");
  }

  const verdict result = resume_fields(trailers_.view(), trailers_mark_);
  if (result.complete()) {
    trailers_.truncate(trailers_.size() - 2);
    state_ = state::done;
  } else if (result.refused()) {
    refuse(result);
  } else if (trailers_.size() >= trailers_limit_) {
    refuse(detail::trailers_too_large);
  }
}

void body_decoder::refuse(verdict why) noexcept {
  state_ = state::refused;
  fault_ = why;
  trailers_.clear();
}

headers body_decoder::take_trailers() {
  if (!done()) return {};
  headers kept = detail::trailers_among(trailers_.view());
  trailers_.clear();
  return kept;
}

}  // namespace xf::http::h1
