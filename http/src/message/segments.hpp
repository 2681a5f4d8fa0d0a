#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

// Paths and route patterns, a segment at a time.
namespace xf::http::detail {

/// Removes a slash and the segment after it from the front of `path`, and returns that segment.
inline std::string_view take_segment(std::string_view& path) noexcept {
  if (path.empty()) return {};
  const char* const first = path.data() + 1;
  const char* const end = path.data() + path.size();
  const char* const last = std::find(first, end, '/');
  path = {last, end};
  return {first, last};
}

/// `path` without as many segments as `prefix` has.
inline std::string_view drop_segments(std::string_view path, std::string_view prefix) noexcept {
  for (auto count = std::ranges::count(prefix, '/'); count != 0; --count) take_segment(path);
  return path;
}

enum class segment_kind : std::uint8_t { literal, parameter, rest };

struct pattern_segment {
  segment_kind kind;
  std::string_view text;  // the name, unless it is a literal
};

inline pattern_segment classify_segment(std::string_view segment) noexcept {
  if (!segment.starts_with('{') || !segment.ends_with('}')) return {segment_kind::literal, segment};
  const std::string_view name = segment.substr(1, segment.size() - 2);
  if (name.ends_with("...")) return {segment_kind::rest, name.substr(0, name.size() - 3)};
  return {segment_kind::parameter, name};
}

}  // namespace xf::http::detail
