#pragma once

#include <cstddef>
#include <cstdint>

#include "http/src/h1/verdict.hpp"

namespace xf::http::h1 {

/// With its extensions and its CRLF.
inline constexpr std::size_t longest_chunk_line = 4096;

/// Reads the line before a chunk, a byte at a time. Extensions are checked and forgotten.
class chunk_line {
 public:
  /// Adds the line's digits to `size`, which starts at zero.
  verdict feed(char c, std::uint64_t& size) noexcept;
  /// Whether the line would be whole if it ended here, though perhaps with blanks at its end.
  bool may_end() const noexcept {
    return state_ == state::size || state_ == state::before_semicolon || state_ == state::name ||
           state_ == state::after_name || state_ == state::token_value || state_ == state::after_value;
  }
  /// Whether the last byte was such a blank.
  bool after_blank() const noexcept { return state_ == state::before_semicolon || state_ == state::after_name; }
  /// Takes the line as ended by a CR, whatever came before.
  void expect_line_feed() noexcept { state_ = state::line_feed; }
  /// How many bytes were fed.
  std::size_t length() const noexcept { return length_; }

 private:
  enum class state : std::uint8_t {
    size_start,
    size,
    before_semicolon,
    before_name,
    name,
    after_name,
    before_value,
    token_value,
    quoted_value,
    escaped,
    after_value,
    line_feed,
    broken,
  };

  static state after_item(char c) noexcept;
  state next_in_extension(char c) const noexcept;

  std::uint16_t length_ = 0;
  state state_ = state::size_start;
};

}  // namespace xf::http::h1
