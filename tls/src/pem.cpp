#include "tls/src/pem.hpp"

#include <algorithm>
#include <sstream>

namespace xf::tls::detail {
namespace {

constexpr std::string_view dashes = "-----";
constexpr std::string_view opening = "-----BEGIN ";
constexpr std::string_view closing = "-----END ";

/// One word to a line, but for the two headers of an old encrypted key, which an empty line must follow.
std::string format_pem_block(const std::string& label, std::string_view body) {
  std::string text = std::string(opening).append(label).append(dashes) + '\n';
  std::istringstream words{std::string(body)};
  for (std::string word, value; words >> word;) {
    text += word;
    if (word.ends_with(':') && words >> value) text.append(" ").append(value);
    text += word == "DEK-Info:" ? "\n\n" : "\n";
  }
  return text.append(closing).append(label).append(dashes) + '\n';
}

bool ends_in_a_comment(std::string_view text) noexcept {
  const std::string_view line = text.substr(text.find_last_of("\r\n") + 1);
  return line.substr(std::min(line.find_first_not_of(" \t"), line.size())).starts_with('#');
}

bool has_the_end_of_a_certificate(std::string_view text) noexcept {
  const std::size_t at = text.rfind("END CERTIFICATE");
  return at != std::string_view::npos && !ends_in_a_comment(text.substr(0, at));
}

}  // namespace

std::vector<pem_block> pem_blocks_in(std::string content) {
  // PEM is ASCII, so this undoes UTF-16, byte-order marks and no-break spaces, also in files that were joined.
  std::erase_if(content, [](unsigned char each) { return each == 0 || each > 127; });

  std::vector<pem_block> blocks;
  for (std::string_view rest = content;;) {
    const std::string_view before = rest.substr(0, rest.find(opening));
    if (has_the_end_of_a_certificate(before)) blocks.push_back({"CERTIFICATE", {}});
    if (before.size() == rest.size()) return blocks;
    rest.remove_prefix(before.size() + opening.size());

    const std::string label(rest.substr(0, rest.find_first_of("-\r\n")));
    const std::string last_line = std::string(closing).append(label).append(dashes);
    const std::string_view up_to_next = rest.substr(0, rest.find(opening));
    const std::size_t start = label.size() + dashes.size();
    const std::size_t end = up_to_next.find(last_line, start);
    const bool is_whole = end != std::string_view::npos && rest.substr(label.size()).starts_with(dashes);
    if (!ends_in_a_comment(before)) {
      blocks.push_back({label, is_whole ? format_pem_block(label, rest.substr(start, end - start)) : ""});
    }
    rest.remove_prefix(is_whole ? end + last_line.size() : up_to_next.size());
  }
}

}  // namespace xf::tls::detail
