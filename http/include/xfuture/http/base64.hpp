#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace xf::http {

/// Any bytes as text for a URL, a cookie or a token: in the URL alphabet of RFC 4648, without padding. Any thread.
std::string to_base64url(std::string_view data);
/// Nothing unless `text` is exactly what `to_base64url` writes, so no two texts give the same bytes. Any thread.
std::optional<std::string> from_base64url(std::string_view text);

}  // namespace xf::http
