#pragma once

#include <cstdint>
#include <string_view>

namespace xf::http::detail {

enum class version_code : std::uint8_t { none, http_1_0, http_1_1, http_2 };

/// Such as "HTTP/1.1", in static memory. Empty for `none`.
std::string_view to_string(version_code version) noexcept;

}  // namespace xf::http::detail
