#include "http/src/handlers/files/ranges.hpp"

#include <algorithm>

#include "http/src/message/ascii.hpp"

namespace xf::http::detail {
namespace {

std::optional<std::uint64_t> parse_position(std::string_view text) noexcept {
  if (text.empty() || !std::ranges::all_of(text, is_digit)) return std::nullopt;
  return parse_decimal(text).value_or(largest_length);
}

// An empty one if it lies past the end.
std::optional<byte_range> parse_range(std::string_view text, std::uint64_t size) noexcept {
  if (text.find('-') == std::string_view::npos) return std::nullopt;
  const std::string_view start = take_until(text, '-');
  const std::optional<std::uint64_t> first = parse_position(start);
  const std::optional<std::uint64_t> last = first && text.empty() ? largest_length : parse_position(text);
  if (!last) return std::nullopt;
  if (start.empty()) return byte_range{size - std::min(*last, size), std::min(*last, size)};
  if (!first || *last < *first) return std::nullopt;
  return byte_range{*first, *first < size ? std::min(*last, size - 1) - *first + 1 : 0};
}

}  // namespace

std::optional<std::vector<byte_range>> parse_ranges(std::string_view field, std::uint64_t size) {
  if (size == 0 || !equals_ignoring_case(take_until(field, '='), "bytes")) return std::nullopt;
  std::vector<byte_range> ranges;
  std::size_t asked = 0;
  std::uint64_t total = 0;
  while (!field.empty()) {
    const std::string_view text = trim(take_until(field, ','));
    if (text.empty()) continue;
    const std::optional<byte_range> range = parse_range(text, size);
    if (!range || ++asked > most_ranges || range->size > size - total) return std::nullopt;
    total += range->size;
    if (range->size != 0) ranges.push_back(*range);
  }
  if (asked == 0) return std::nullopt;
  return ranges;
}

}  // namespace xf::http::detail
