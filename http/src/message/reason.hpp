#pragma once

#include <string_view>

namespace xf::http::detail {

/// The registered phrase, such as "Not Found", in static memory. Empty for a status that has none.
std::string_view reason_phrase(int status) noexcept;

/// Whether a response with this status ends at its head, whatever its fields say.
constexpr bool forbids_body(int status) noexcept { return status < 200 || status == 204 || status == 304; }

}  // namespace xf::http::detail
