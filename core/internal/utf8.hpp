#pragma once

#include <cstddef>
#include <string_view>

namespace xf::detail {

/// How many bytes the first character of `text` has, or zero if that is not UTF-8. `text` is not empty.
constexpr std::size_t first_character_size(std::string_view text) noexcept {
  const auto first = static_cast<unsigned char>(text.front());
  if (first < 0x80) return 1;
  const std::size_t size = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  if (first < 0xc2 || first > 0xf4 || text.size() < size) return 0;
  // The second byte rules out overlong forms, surrogates, and what lies past U+10FFFF.
  const auto second = static_cast<unsigned char>(text[1]);
  if (second < (first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80)) return 0;
  if (second > (first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf)) return 0;
  for (std::size_t index = 2; index < size; ++index) {
    if ((static_cast<unsigned char>(text[index]) & 0xc0) != 0x80) return 0;
  }
  return size;
}

/// What stands for a byte that is not UTF-8.
inline constexpr std::string_view replacement_character = "\xef\xbf\xbd";

}  // namespace xf::detail
