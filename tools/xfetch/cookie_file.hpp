#pragma once

#include <string>

#include <xfuture/http/cookie_jar.hpp>

namespace xfetch {

/// Reads the format that curl writes. As there, a file that is missing counts as empty.
void load_cookies(const xf::http::cookie_jar& jar, const std::string& path);

}  // namespace xfetch
