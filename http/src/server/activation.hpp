#pragma once

#include <string_view>

#include "core/internal/descriptor.hpp"

namespace xf::http::detail {

inline constexpr std::string_view activation_prefix = "systemd:";

/// A copy of the socket that systemd passed to this process under that name, or at that position from 0.
/// Throws a `not_found` error that says what was passed instead.
xf::detail::descriptor activated_socket(std::string_view name);

}  // namespace xf::http::detail
