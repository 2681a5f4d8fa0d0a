#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <xfuture/api/json.hpp>

namespace xf::api::detail {

inline constexpr std::string_view problem_type = "application/problem+json";

/// The members of RFC 9457 that a router writes, and its own list of faults.
struct problem_details {
  int status = 0;
  std::string title;
  defaulted<std::string> detail;
  defaulted<std::vector<fault>> errors;
};

}  // namespace xf::api::detail
