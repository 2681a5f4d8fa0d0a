#include "printable.hpp"

#include <array>
#include <bit>
#include <cstdint>

#include "text.hpp"

namespace xfetch {
namespace {

// That of the first character, or zero if it must be escaped.
std::size_t harmless_size(std::string_view text) {
  const auto first = static_cast<unsigned char>(text.front());
  if (first < 0x80)
    return (first >= ' ' && first != 0x7f) || first == '\t' || first == '\n' || text.starts_with("\r\n");
  const auto size = static_cast<std::size_t>(std::countl_one(first));
  if (size < 2 || size > 4 || size > text.size()) return 0;
  std::uint32_t code = first & (0x7fU >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = (code << 6U) | static_cast<std::uint32_t>(next & 0x3f);
  }
  // Below these, it is a control, or has more bytes than it needs.
  constexpr std::array<std::uint32_t, 3> least = {0xa0, 0x800, 0x10000};
  const bool turns_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool is_character = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return code >= least[size - 2] && is_character && !turns_text ? size : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t size = harmless_size(text);
    shown += size != 0 ? std::string(text.substr(0, size)) : "\\x" + in_hex(text.front());
    text.remove_prefix(size != 0 ? size : 1);
  }
  return shown;
}

}  // namespace xfetch
