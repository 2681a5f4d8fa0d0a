#pragma once

#include <string_view>
#include <vector>

#include <xfuture/http/auth.hpp>

namespace xf::http {

/// The users in the text of an htpasswd file, for `basic_auth`. A line is "name:hash", perhaps with ":comment" after
/// it. Empty lines, lines that start with `#`, white space and a byte-order mark are skipped. Any thread.
///
/// Throws an `argument` error that names the line, and shows no password or hash, for a name that is not UTF-8 or has
/// two different passwords, and for a password that is in plain text, damaged, or of a weak kind: SHA-1 or DES crypt.
std::vector<credential> parse_htpasswd(std::string_view text);

}  // namespace xf::http
