#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include <xfuture/http/detail/headers_access.hpp>

#include "http/src/message/ascii.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http::detail {

/// Whether `text`, which holds no control character but tabs, is `lower` in any letter case.
/// `lower` is four or more small letters and hyphens, for which setting one bit in each byte folds the case.
[[gnu::always_inline]] inline bool is_word(std::string_view text, std::string_view lower) noexcept {
  if (text.size() != lower.size()) return false;
  const auto difference = [&](std::size_t offset) {
    std::uint32_t seen = 0;
    std::uint32_t wanted = 0;
    std::memcpy(&seen, text.data() + offset, 4);
    std::memcpy(&wanted, lower.data() + offset, 4);
    return (seen | 0x20202020U) ^ wanted;
  };
  std::uint32_t different = difference(lower.size() - 4);
  for (std::size_t offset = 0; offset + 4 < lower.size(); offset += 4) different |= difference(offset);
  return different == 0;
}

/// The bit for a field's name, which must be a token, or `known::none`.
[[gnu::always_inline]] inline known_set classify(std::string_view name) noexcept {
  if (is_word(name, "host")) return known::host;
  if (is_word(name, "date")) return known::date;
  if (is_word(name, "expect")) return known::expect;
  if (is_word(name, "upgrade")) return known::upgrade;
  if (is_word(name, "trailer")) return known::trailer;
  if (is_word(name, "connection")) return known::connection;
  if (is_word(name, "content-type")) return known::content_type;
  if (is_word(name, "content-length")) return known::content_length;
  if (is_word(name, "transfer-encoding")) return known::transfer_encoding;
  return known::none;
}

/// The fields that frame a message or decide the fate of its connection.
inline constexpr known_set framing_fields = known::content_length | known::transfer_encoding | known::connection;

/// The fields that mean something only before the body.
inline constexpr known_set head_only_fields =
    framing_fields | known::host | known::expect | known::upgrade | known::trailer | known::content_type;

/// Adds a wire line for a field that has been checked.
inline void append_line(xf::detail::byte_buffer& lines, std::string_view name, std::string_view value) {
  const std::size_t size = name.size() + value.size() + 4;
  char* at = copy_text(name, lines.prepare(size));
  at = std::copy_n(": ", 2, at);
  at = copy_text(value, at);
  std::copy_n("\r\n", 2, at);
  lines.commit(size);
}

/// Removes the first of some valid wire lines, and returns it with its CRLF.
inline std::string_view take_line(std::string_view& lines) noexcept {
  const std::string_view line = lines.substr(0, lines.find('\n') + 1);
  lines.remove_prefix(line.size());
  return line;
}

inline std::string_view name_of(std::string_view line) noexcept { return line.substr(0, line.find(':')); }

inline std::string_view value_of(std::string_view line, std::size_t name_size) noexcept {
  return trim({line.data() + name_size + 1, line.size() - name_size - 3});
}

/// Those of some valid wire lines that mean something after a body.
inline headers trailers_among(std::string_view lines) {
  headers kept;
  while (!lines.empty()) {
    const std::string_view line = take_line(lines);
    const known_set field = classify(name_of(line));
    if ((field & head_only_fields) == 0) headers_access::append(kept, {line, field});
  }
  return kept;
}

}  // namespace xf::http::detail
