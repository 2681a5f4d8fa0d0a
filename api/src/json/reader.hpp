#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <xfuture/api/json.hpp>
#include <xfuture/core/token.hpp>

#include "api/src/json/fault_list.hpp"

namespace xf::http {
class memory_claim;
}

namespace xf::api::detail {

/// Reading, writing and destroying a value all recurse.
inline constexpr std::size_t deepest_json = 1024;

/// Why a text cannot be read at all.
struct unreadable_json {
  int status;
  std::string problem;  ///< follows a subject, as in "is not JSON"
};

struct json_reading {
  json_options options;
  fault_list& faults;
  http::memory_claim* claim = nullptr;  ///< is left at the size of the value
  token stop = {};
};

/// Fills a fresh `value`, and notes its faults. Throws `unreadable_json`, the claim's refusal, `cancelled`, and
/// whatever a user's code throws that is not `invalid`.
void read_json(const shape& type, void* value, std::string_view json, const json_reading& how);

}  // namespace xf::api::detail
