#include "conf/src/wording.hpp"

#include <algorithm>
#include <cctype>

#include "conf/src/parse.hpp"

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

std::string without_style(std::string_view word) {
  std::string plain;
  for (const unsigned char letter : word) {
    if (letter != '_' && letter != '-' && letter != ' ') plain += static_cast<char>(std::tolower(letter));
  }
  return plain;
}

// A slip is a letter that is missing, added or wrong, or two that are swapped.
bool is_within_slips(std::string_view typed, std::string_view word, int slips) {
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(typed, word).in1 - typed.begin());
  typed.remove_prefix(same);
  word.remove_prefix(same);
  if (typed.empty() || word.empty()) return std::ssize(typed) + std::ssize(word) <= slips;
  const auto after = [&](std::size_t of_typed, std::size_t of_word) {
    return slips > 0 && is_within_slips(typed.substr(of_typed), word.substr(of_word), slips - 1);
  };
  const bool is_swap = typed.size() > 1 && word.size() > 1 && typed[0] == word[1] && typed[1] == word[0];
  return after(0, 1) || after(1, 0) || after(1, 1) || (is_swap && after(2, 2));
}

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

std::string in_quotes(std::string_view text) { return '"' + shortened(without_password(text)) + '"'; }

std::string without_password(std::string_view text) {
  constexpr std::string_view parameter = "password=";
  constexpr std::string_view after_scheme = "://";
  std::string shown(text.substr(0, text.find(parameter)));
  if (shown.size() != text.size()) shown.append(parameter).append("***");

  // A password may hold any character, so it reaches to the last @.
  const std::size_t end = shown.rfind('@');
  const std::size_t colon = shown.find(':');
  if (end == std::string::npos || colon > end || shown.starts_with('/')) return shown;
  const bool is_url = shown.compare(colon, after_scheme.size(), after_scheme) == 0;
  if (!is_url && shown.starts_with("unix:")) return shown;
  const std::size_t start = is_url ? colon + after_scheme.size() : 0;
  return shown.replace(start, end - start, "***");
}

std::string_view hidden_difference(std::string_view text) {
  if (!is_utf8(text)) return "is not UTF-8";
  if (text.starts_with(' ')) return "starts with a space";
  // U+0300 to U+033F, which a name that was copied from a Mac's folder has.
  return text.find('\xCC') != std::string_view::npos ? "has an accent that is stored apart from its letter" : "";
}

std::string listed(const std::vector<std::string_view>& words, std::string_view last_joint) {
  std::string text;
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (index != 0) text += index + 1 == words.size() ? last_joint : ", ";
    text += words[index];
  }
  return text;
}

std::optional<std::string_view> near_miss(std::string_view typed, const std::vector<std::string_view>& words) {
  const std::string plain = without_style(typed);
  // Two slips would turn a short word into almost any other.
  for (int slips = 0; slips <= (plain.size() > 5 ? 2 : 1); ++slips) {
    for (const std::string_view word : words) {
      if (is_within_slips(plain, without_style(word), slips)) return word;
    }
  }
  return std::nullopt;
}

}  // namespace xf::conf::detail
