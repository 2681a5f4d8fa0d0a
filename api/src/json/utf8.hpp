#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace xf::api::detail {

constexpr bool is_continuation(char byte) noexcept { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

/// The size of the character that `bytes` begins with, or zero if that is malformed. `bytes` is not empty.
constexpr std::size_t size_of_character(std::string_view bytes) noexcept {
  const auto first = static_cast<unsigned char>(bytes[0]);
  if (first < 0x80) return 1;
  const std::size_t size = first < 0xE0 ? 2 : (first < 0xF0 ? 3 : 4);
  if (first < 0xC2 || first > 0xF4 || bytes.size() < size) return 0;
  for (std::size_t at = 1; at < size; ++at) {
    if (!is_continuation(bytes[at])) return 0;
  }
  const auto second = static_cast<unsigned char>(bytes[1]);
  const bool is_overlong = (first == 0xE0 && second < 0xA0) || (first == 0xF0 && second < 0x90);
  const bool is_no_character = (first == 0xED && second >= 0xA0) || (first == 0xF4 && second >= 0x90);
  return is_overlong || is_no_character ? 0 : size;
}

constexpr bool is_utf8(std::string_view bytes) noexcept {
  while (!bytes.empty()) {
    const std::size_t size = size_of_character(bytes);
    if (size == 0) return false;
    bytes.remove_prefix(size);
  }
  return true;
}

inline std::size_t count_characters(std::string_view utf8) noexcept {
  return utf8.size() - static_cast<std::size_t>(std::count_if(utf8.begin(), utf8.end(), is_continuation));
}

/// At most `size` bytes of it, with no character cut in two.
constexpr std::string_view beginning_of(std::string_view utf8, std::size_t size) noexcept {
  while (size > 0 && size < utf8.size() && is_continuation(utf8[size])) --size;
  return utf8.substr(0, size);
}

}  // namespace xf::api::detail
