#pragma once

#include <string>
#include <string_view>
#include <vector>

// A URL that has slipped into the wrong place on the command line is quoted in the error, but its password must not be.
namespace xfetch {

/// For each word that looks like "[SCHEME://]USER:PASSWORD@HOST", its ":PASSWORD@".
inline std::vector<std::string> passwords_among(const std::vector<std::string_view>& words) {
  std::vector<std::string> found;
  for (const std::string_view word : words) {
    std::size_t colon = word.find(':');
    if (colon != std::string_view::npos && word.substr(colon).starts_with("://")) colon = word.find(':', colon + 1);
    const std::size_t at = word.rfind('@');
    if (at != std::string_view::npos && colon < at) found.emplace_back(word.substr(colon, at + 1 - colon));
  }
  return found;
}

inline std::string masked(std::string line, const std::vector<std::string>& passwords) {
  constexpr std::string_view mask = ":***@";
  for (const std::string& each : passwords) {
    for (std::size_t at = line.find(each); at != std::string::npos; at = line.find(each, at + mask.size())) {
      line.replace(at, each.size(), mask);
    }
  }
  return line;
}

}  // namespace xfetch
