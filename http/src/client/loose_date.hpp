#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace xf::http::detail {

/// How far off a date is, which is negative for one that has passed. Nothing if `date` is not one.
std::optional<std::chrono::seconds> time_until(std::string_view date) noexcept;

}  // namespace xf::http::detail
