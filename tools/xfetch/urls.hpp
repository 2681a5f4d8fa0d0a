#pragma once

#include <string>
#include <string_view>

#include "flags.hpp"

namespace xfetch {

/// A URL of the command line, with a scheme. Unless -g is given it loses the backslashes that hide its brackets and
/// braces from curl's globbing, which Chromium writes.
std::string written_url(const flags& given, std::size_t index);
/// The same with what -T, -G and --url-query add to it.
std::string whole_url(const flags& given, std::size_t index);

/// The path and the query of a URL that the client has tidied.
std::string_view target_of(std::string_view url);
bool is_allowed(const schemes& allowed, std::string_view url);

}  // namespace xfetch
