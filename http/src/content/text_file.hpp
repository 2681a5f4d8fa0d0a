#pragma once

#include <algorithm>
#include <string_view>

#include "http/src/message/ascii.hpp"

namespace xf::http::detail {

/// Removes the first line from the text of a file, whatever system wrote it, and returns it without the blanks around
/// it. It drops a byte-order mark on any line, since files that were joined have one at the start of each.
constexpr std::string_view take_line_of_file(std::string_view& text) noexcept {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(std::min<std::size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  return trim(line);
}

}  // namespace xf::http::detail
