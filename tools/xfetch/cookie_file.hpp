#pragma once

#include <string>

#include <xfuture/http/cookie_jar.hpp>

namespace xfetch {

/// Reads what -c wrote, or what -D did, whose cookies then count as those of `url`. As with curl, a file that is
/// missing counts as empty.
void load_cookies(const xf::http::cookie_jar& jar, const std::string& path, const std::string& url);
/// A regular file is replaced in one step, by one that only its owner can read. It drives this thread's loop.
void save_cookies(const xf::http::cookie_jar& jar, const std::string& path);

}  // namespace xfetch
