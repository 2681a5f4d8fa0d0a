#pragma once

#include <string_view>

namespace xf::http::detail {

inline constexpr std::string_view unknown_media_type = "application/octet-stream";

/// Whether the name ends in `extension`, which has its dot, in any letter case.
bool has_extension(std::string_view name, std::string_view extension) noexcept;
/// Empty if the extension is not known.
std::string_view known_media_type(std::string_view name) noexcept;

}  // namespace xf::http::detail
