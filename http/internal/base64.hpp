#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace xf::http::detail {

/// In the standard alphabet, with padding.
std::string to_base64(std::string_view data);
/// Nothing if `text` is not in that alphabet. The padding may be missing.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace xf::http::detail
