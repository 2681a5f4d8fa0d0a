#pragma once

#include <string_view>
#include <vector>

#include "core/internal/descriptor.hpp"

namespace xf::http::detail {

inline constexpr std::string_view activation_prefix = "systemd:";

/// Copies of the sockets that systemd passed to this process under that name, or of the one at that position from 0.
/// Throws a `not_found` error that says what was passed instead.
std::vector<xf::detail::descriptor> activated_sockets(std::string_view name);

}  // namespace xf::http::detail
