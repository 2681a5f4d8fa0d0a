#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace xf::http::detail {

struct json_limits {
  std::size_t depth;
  std::size_t parsed_size;
};

/// What a text will take as an `nlohmann::json`, found without building one. For a malformed text, no less than it
/// takes to find the fault.
struct json_shape {
  std::size_t depth = 0;
  std::size_t kept = 0;                  ///< by the document, with what its destructor allocates
  std::size_t peak = 0;                  ///< the same, or what parsing takes if that is more
  std::vector<std::size_t> array_sizes;  ///< in the order in which they begin
};

/// Throws a 400 past the limit of depth, and a 413 past that of size.
json_shape measure_json(std::string_view text, json_limits limits);

}  // namespace xf::http::detail
