#pragma once

#include <string>

#include <xfuture/http/cookie_jar.hpp>

namespace xfetch {

/// Reads the format that curl writes. As there, a file that is missing and a line that is malformed are passed over.
void load_cookies(const xf::http::cookie_jar& jar, const std::string& path);

}  // namespace xfetch
