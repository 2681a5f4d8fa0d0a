#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "http/src/content/stored_cookie.hpp"

// Netscape's format for cookies, which curl, wget, Python and browsers' extensions read and write.
namespace xf::http::detail {

struct filed_cookie {
  std::string site;
  stored_cookie cookie;
};

/// Throws an `argument` error that names the first bad line.
std::vector<filed_cookie> read_cookie_file(std::string_view text);

inline constexpr std::string_view cookie_file_title = "# Netscape HTTP Cookie File\n\n";
/// Empty for a cookie that the format cannot hold.
std::string cookie_file_line(const stored_cookie& cookie);

}  // namespace xf::http::detail
