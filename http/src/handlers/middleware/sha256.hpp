#pragma once

#include <array>
#include <initializer_list>
#include <string_view>

namespace xf::http::detail {

using digest = std::array<char, 32>;

/// The SHA-256 of the parts, one after the other. It takes no memory and no lock.
digest sha256(std::initializer_list<std::string_view> parts) noexcept;

}  // namespace xf::http::detail
