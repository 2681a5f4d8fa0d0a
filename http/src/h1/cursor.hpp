#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "http/src/h1/verdict.hpp"
#include "http/src/message/ascii.hpp"

namespace xf::http::h1 {

enum class place : std::uint8_t { start_line, line_start, name, value };

/// No head or trailer section is longer, whatever limit is asked for.
inline constexpr std::size_t largest_head = (std::size_t{1} << 30) - 1;

/// Where a scan ran out of input, small enough for every idle connection to hold one.
class bookmark {
 public:
  bookmark() noexcept = default;
  bookmark(std::size_t offset, place where) noexcept
      : packed_(static_cast<std::uint32_t>(offset << 2) | static_cast<std::uint32_t>(where)) {}

  std::size_t offset() const noexcept { return packed_ >> 2; }
  place where() const noexcept { return static_cast<place>(packed_ & 3); }

 private:
  std::uint32_t packed_ = 0;
};

/// A position in the bytes of a head.
struct cursor {
  explicit cursor(std::string_view text, bookmark mark = {}) noexcept
      : begin(text.data()), at(begin + mark.offset()), end(begin + text.size()), where(mark.where()) {}

  std::size_t offset() const noexcept { return static_cast<std::size_t>(at - begin); }
  std::string_view rest() const noexcept { return {at, end}; }
  bookmark mark() const noexcept { return {offset(), where}; }

  const char* begin;
  const char* at;
  const char* end;
  place where;
};

/// Checks for a CRLF at the start of `text`. `otherwise` is the reason to give for a byte that ends no line.
inline verdict expect_line_end(std::string_view text, const char* otherwise) noexcept {
  if (text.starts_with("\r\n")) [[likely]]
    return well_formed;
  if (text.empty() || text == "\r") return unfinished;
  if (text.front() == '\r') return refusal(400, "a CR without an LF");
  return text.front() == '\n' ? bare_line_feed : refusal(400, otherwise);
}

inline constexpr std::size_t version_size = 8;

/// Checks for "HTTP/1.1" or the like at the start of `text`. A later minor version counts as 1.
inline verdict expect_version(std::string_view text, std::uint8_t& minor_version) noexcept {
  minor_version = 1;
  if (text.starts_with("HTTP/1.1")) [[likely]]
    return well_formed;
  constexpr std::string_view pattern = "HTTP/0.0";
  for (std::size_t i = 0; i < std::min(text.size(), version_size); ++i) {
    const bool fits = pattern[i] == '0' ? detail::is_digit(text[i]) : text[i] == pattern[i];
    if (!fits) return refusal(400, "a malformed HTTP version");
  }
  if (text.size() < version_size) return unfinished;
  if (text[5] != '1') return refusal(505, "the HTTP version is not 1.x");
  if (text[7] == '0') minor_version = 0;
  return well_formed;
}

}  // namespace xf::http::h1
