#include "http/src/h1/chunk_line.hpp"

#include "http/src/message/ascii.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http::h1 {

// What may follow the size, a name or a value.
chunk_line::state chunk_line::after_item(char c) noexcept {
  if (c == '\r') return state::line_feed;
  if (c == ';') return state::before_name;
  return detail::is_blank(c) ? state::before_semicolon : state::broken;
}

chunk_line::state chunk_line::next_in_extension(char c) const noexcept {
  const bool blank = detail::is_blank(c);
  const bool token = detail::is_in(detail::char_class::token, c);
  const state in_quotes = detail::is_in(detail::char_class::text, c) ? state::quoted_value : state::broken;
  switch (state_) {
    case state::before_semicolon: return c == '\r' ? state::broken : after_item(c);
    case state::before_name:
      if (blank) return state::before_name;
      return token ? state::name : state::broken;
    case state::name:
      if (token) return state::name;
      if (c == '\r') return state::line_feed;
      [[fallthrough]];
    case state::after_name:
      if (blank) return state::after_name;
      if (c == '=') return state::before_value;
      return c == ';' ? state::before_name : state::broken;
    case state::before_value:
      if (blank) return state::before_value;
      if (c == '"') return state::quoted_value;
      return token ? state::token_value : state::broken;
    case state::token_value: return token ? state::token_value : after_item(c);
    case state::quoted_value:
      if (c == '"') return state::after_value;
      return c == '\\' ? state::escaped : in_quotes;
    case state::escaped: return in_quotes;
    case state::after_value: return after_item(c);
    default: return state::broken;
  }
}

verdict chunk_line::feed(char c, std::uint64_t& size) noexcept {
  if (++length_ > longest_chunk_line) return refusal(400, "a chunk's size line is too long");
  if (state_ == state::line_feed) return c == '\n' ? well_formed : refusal(400, "a CR without an LF");

  if (state_ != state::size_start && state_ != state::size) {
    state_ = next_in_extension(c);
    return state_ == state::broken ? refusal(400, "a malformed chunk extension") : unfinished;
  }
  if (const int digit = detail::hex_value(c); digit >= 0) {
    if (size > detail::largest_length / 16) return refusal(400, "a chunk's size is too large");
    size = (size * 16) + static_cast<std::uint64_t>(digit);
    state_ = state::size;
    return unfinished;
  }
  state_ = state_ == state::size ? after_item(c) : state::broken;
  return state_ == state::broken ? refusal(400, "a malformed chunk size") : unfinished;
}

}  // namespace xf::http::h1
