#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace xf::http::detail {

/// In Unix seconds. Nothing if `date` is not one.
std::optional<std::int64_t> parse_date(std::string_view date) noexcept;
/// How far off a date is, which is negative for one that has passed. Nothing if `date` is not one.
std::optional<std::chrono::seconds> time_until(std::string_view date) noexcept;

}  // namespace xf::http::detail
