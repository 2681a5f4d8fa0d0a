#pragma once

#include <algorithm>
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

}  // namespace xfetch
