#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xfetch {

/// Removes the text up to and including the first `separator` from `rest`, and returns it without the separator.
inline std::string cut(std::string_view& rest, char separator) {
  const std::string_view part = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  return std::string(part);
}

inline std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) parts.push_back(cut(text, separator));
  return parts;
}

inline std::string_view trimmed(std::string_view text, std::string_view unwanted = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

/// Nothing unless all of `text` is digits.
inline std::optional<std::uint64_t> whole_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  return fault == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

inline std::string in_hex(char byte) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  return {digits[static_cast<unsigned char>(byte) / 16U], digits[static_cast<unsigned char>(byte) % 16U]};
}

/// As curl does it, which differs from a browser's form in "*" and "~". A signature may cover those bytes.
inline std::string percent_encoded(std::string_view text, const char* space) {
  std::string encoded;
  for (const char c : text) {
    const bool stays = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' ||
                       c == '.' || c == '_' || c == '~';
    encoded += stays ? std::string(1, c) : c == ' ' ? space : '%' + in_hex(c);
  }
  return encoded;
}

}  // namespace xfetch
