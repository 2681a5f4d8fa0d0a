#include "http/src/h1/head_repair.hpp"

#include <algorithm>

#include "http/src/h1/cursor.hpp"

namespace xf::http::h1 {

bool head_repair::start(const verdict& refused, detail::role reader) noexcept {
  const std::string_view fault = refused.reason;
  started_ = fault == bare_line_feed.reason ||
             (reader == detail::role::client && (fault == folded_line.reason || fault == space_after_name.reason));
  return started_;
}

verdict head_repair::repair(std::string_view input, std::size_t size_limit, detail::role reader) {
  size_limit = std::min(size_limit, largest_head);
  input = input.substr(0, size_limit);
  for (;;) {
    const std::size_t line_feed = std::min(input.find('\n', searched_), input.size());
    const std::string_view new_bytes = input.substr(searched_, line_feed - searched_);
    if (reader == detail::role::server && new_bytes.find('\r') != std::string_view::npos) return bare_line_feed;
    searched_ = static_cast<std::uint32_t>(line_feed);
    if (line_feed == input.size()) return input.size() == size_limit ? detail::head_too_large : unfinished;

    std::string_view line = input.substr(line_start_, line_feed - line_start_);
    line_start_ = ++searched_;
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty() && text_.empty()) return bare_line_feed;
    if (reader == detail::role::client && !line.empty() && !text_.empty()) {
      add_response_line(line);
    } else {
      text_.append(line);
    }
    text_.append("\r\n");
    if (line.empty()) return well_formed;
  }
}

void head_repair::add_response_line(std::string_view line) {
  if (detail::is_blank(line.front()) && has_field_) {
    std::string_view before = text_.view().substr(0, text_.size() - 2);
    while (detail::is_blank(before.back())) before.remove_suffix(1);
    text_.truncate(before.size());
    text_.append(" ");
    return text_.append(detail::trim(line));
  }
  has_field_ = true;
  const std::size_t colon = std::min(line.find(':'), line.size());
  std::string_view name = line.substr(0, colon);
  while (name.size() > 1 && detail::is_blank(name.back())) name.remove_suffix(1);
  text_.append(name);
  text_.append(line.substr(colon));
}

}  // namespace xf::http::h1
