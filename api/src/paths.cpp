#include "api/src/paths.hpp"

#include "api/src/ascii.hpp"

namespace xf::api::detail {

std::vector<std::string> parameters_of(std::string_view pattern) {
  std::vector<std::string> names;
  for (std::size_t start = 0; (start = pattern.find("/{", start)) != std::string_view::npos;) {
    start += 2;
    std::string_view name = pattern.substr(start, pattern.find('}', start) - start);
    if (name.ends_with("...")) name.remove_suffix(3);
    names.emplace_back(name);
  }
  return names;
}

std::string encode_path(std::string_view path, std::string_view kept) {
  constexpr std::string_view marks = "/-._~:@";
  constexpr std::string_view hex = "0123456789ABCDEF";
  // Two slashes in front would begin a host.
  std::string encoded = path.starts_with("//") ? "/." : "";
  for (const char c : path) {
    if (is_alphanumeric(c) || marks.find(c) != std::string_view::npos || kept.find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      encoded += {'%', hex[static_cast<unsigned char>(c) / 16], hex[static_cast<unsigned char>(c) % 16]};
    }
  }
  return encoded;
}

}  // namespace xf::api::detail
