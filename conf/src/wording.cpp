#include "conf/src/wording.hpp"

namespace xf::conf::detail {
namespace {

constexpr std::size_t longest_excerpt = 60;

std::string on_one_line(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string line;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7f) {
      line.append("\\x").append({digits[code / 16], digits[code % 16]});
    } else {
      line += letter;
    }
  }
  return line;
}

bool continues_a_character(char letter) { return (static_cast<unsigned char>(letter) & 0xc0) == 0x80; }

}  // namespace

void refuse(std::string_view file, std::string_view place, std::string_view reason, error_kind kind) {
  const std::string_view joint = place.empty() ? "" : ": ";
  throw exception(kind, on_one_line(file), on_one_line(std::string(place).append(joint).append(reason)));
}

std::string place_of(std::string_view parent, std::string_view key) {
  const bool is_hard_to_see = key.empty() || key.find_first_of(" .") != std::string_view::npos;
  return std::string(parent).append(parent.empty() ? "" : ".").append(is_hard_to_see ? in_quotes(key) : shortened(key));
}

std::string place_of(std::string_view parent, std::size_t index) {
  return std::string(parent) + '[' + std::to_string(index) + ']';
}

std::string shortened(std::string_view text) {
  if (text.size() <= longest_excerpt) return std::string(text);
  std::size_t size = longest_excerpt;
  while (size > 0 && continues_a_character(text[size])) --size;
  return std::string(text.substr(0, size)) + "...";
}

std::string in_quotes(std::string_view text) { return '"' + shortened(text) + '"'; }

std::string listed(const std::vector<std::string_view>& words, std::string_view last_joint) {
  std::string text;
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (index != 0) text += index + 1 == words.size() ? last_joint : ", ";
    text += words[index];
  }
  return text;
}

}  // namespace xf::conf::detail
