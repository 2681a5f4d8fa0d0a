#pragma once

#include <string>
#include <string_view>

namespace xfetch {

/// The last segment of the path of a URL that the client has tidied, with its escapes. It may be empty.
std::string name_in_url(std::string_view url);
/// The file name in a `Content-Disposition`, without any folders. Empty if there is none, or if it would be hidden,
/// look like a flag, or hold what a terminal might obey.
std::string name_in_disposition(std::string_view value);

}  // namespace xfetch
