#pragma once

#include <string>
#include <string_view>

namespace xfetch {

/// With "\xNN" for each byte that a terminal might obey: controls other than tabs and line ends, the marks that turn
/// the direction of text, and whatever is not UTF-8.
std::string printable(std::string_view text);

}  // namespace xfetch
