#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

// The small text rules of HTTP. None of them depends on the locale.
namespace xf::http::detail {

constexpr bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }
constexpr bool is_blank(char c) noexcept { return c == ' ' || c == '\t'; }
constexpr char to_lower(char c) noexcept { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }

/// Negative if `c` is not a hexadecimal digit.
constexpr int hex_value(char c) noexcept {
  if (is_digit(c)) return c - '0';
  const char lower = to_lower(c);
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

constexpr bool equals_ignoring_case(std::string_view left, std::string_view right) noexcept {
  if (left.size() != right.size()) return false;
  for (std::size_t i = 0; i < left.size(); ++i) {
    if (left[i] != right[i] && to_lower(left[i]) != to_lower(right[i])) return false;
  }
  return true;
}

/// Without the spaces and tabs at either end.
constexpr std::string_view trim(std::string_view text) noexcept {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// Removes the text up to and including the first `separator` from `rest`, and returns it without the separator.
constexpr std::string_view take_until(std::string_view& rest, char separator) noexcept {
  const std::string_view part = rest.substr(0, rest.find(separator));
  rest.remove_prefix(part.size() == rest.size() ? part.size() : part.size() + 1);
  return part;
}

/// Whether a comma-separated list of tokens, such as "keep-alive, Upgrade", has `token` in any letter case.
constexpr bool list_contains(std::string_view list, std::string_view token) noexcept {
  while (!list.empty()) {
    if (equals_ignoring_case(trim(take_until(list, ',')), token)) return true;
  }
  return false;
}

/// The largest size of a body or a chunk. Other programs keep sizes signed, and would read a larger one differently.
inline constexpr std::uint64_t largest_length = INT64_MAX;

/// Nothing unless `text` is only digits, for a number up to `largest_length`.
constexpr std::optional<std::uint64_t> parse_decimal(std::string_view text) noexcept {
  if (text.empty()) return std::nullopt;
  std::uint64_t number = 0;
  for (const char c : text) {
    if (!is_digit(c) || number > largest_length / 10) return std::nullopt;
    number = (number * 10) + static_cast<std::uint64_t>(c - '0');
  }
  if (number > largest_length) return std::nullopt;
  return number;
}

}  // namespace xf::http::detail
