#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include <xfuture/http/headers.hpp>

namespace xf::http::detail {

/// A set of the bits in `known`.
using known_set = std::uint16_t;

/// The fields whose presence `headers` can tell without a search.
namespace known {
inline constexpr known_set none = 0;
inline constexpr known_set connection = 1 << 0;
inline constexpr known_set content_length = 1 << 1;
inline constexpr known_set content_type = 1 << 2;
inline constexpr known_set date = 1 << 3;
inline constexpr known_set expect = 1 << 4;
inline constexpr known_set host = 1 << 5;
inline constexpr known_set trailer = 1 << 6;
inline constexpr known_set transfer_encoding = 1 << 7;
inline constexpr known_set upgrade = 1 << 8;
}  // namespace known

/// Whole, valid "Name: value\r\n" lines, and exactly the known fields among them.
struct wire_lines {
  std::string_view text;
  known_set known = known::none;
};

/// The library's way past the checks of `headers`, for lines that were parsed or are constants.
struct headers_access {
  /// `lines` must not point into `fields`.
  static void append(headers& fields, wire_lines lines) {
    fields.lines_.append(lines.text);
    fields.known_ |= lines.known;
  }
  static void reserve(headers& fields, std::size_t more) { fields.lines_.prepare(more); }
  /// As `append`, for an empty `fields`, and without a copy.
  static void adopt(headers& fields, xf::detail::byte_buffer lines, known_set known) noexcept {
    fields.lines_ = std::move(lines);
    fields.known_ = known;
  }

  static std::string_view wire(const headers& fields) noexcept { return fields.lines_.view(); }
  static known_set known_among(const headers& fields) noexcept { return fields.known_; }
  static bool has_any(const headers& fields, known_set wanted) noexcept { return (fields.known_ & wanted) != 0; }
};

}  // namespace xf::http::detail
