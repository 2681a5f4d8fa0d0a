#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include <xfuture/core/error.hpp>

#include "api/src/ascii.hpp"

// What both tokens and sessions need.
namespace xf::api::detail {

inline void require_argument(bool condition, std::string_view operation, std::string_view fault) {
  if (!condition) throw exception(error_kind::argument, operation, fault);
}

/// The upper bound keeps every sum of times from overflowing.
inline void check_lifetime(std::chrono::seconds lifetime, std::string_view operation) {
  require_argument(lifetime.count() > 0 && lifetime <= std::chrono::years(100), operation,
                   "the lifetime is not from a second to 100 years");
}

/// By the system's clock, which other machines share.
inline std::int64_t unix_seconds() noexcept {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()).time_since_epoch().count();
}

}  // namespace xf::api::detail
