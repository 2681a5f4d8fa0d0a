#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace xf::http::detail {

/// A time in the form "Sun, 06 Nov 1994 08:49:37 GMT".
struct date_text {
  std::array<char, 29> characters{};

  std::string_view view() const& noexcept { return {characters.data(), characters.size()}; }
  std::string_view view() const&& = delete;
};

/// A time outside the years 1970 to 9999 is moved to the nearer end of them.
date_text format_date(std::int64_t unix_seconds) noexcept;

/// The present time by the coarse clock. The text belongs to this thread, and a later call may change it.
std::string_view current_date() noexcept;

}  // namespace xf::http::detail
