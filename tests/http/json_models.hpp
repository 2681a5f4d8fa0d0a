#pragma once

#include <vector>

#include <nlohmann/json.hpp>

// Types of a program's own header, which knows nothing of the library.
namespace json_types {

struct line {
  int count;
  unsigned cents;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(line, count, cents)

/// Nothing shows what it holds.
class opaque {
  friend void from_json(const nlohmann::json& in, opaque& out) { in.at("count").get_to(out.count_); }

  int count_ = 0;
};

/// The next two are converted in a file that lacks the library's header.
struct far_opaque {
  short count = 0;
};
void from_json(const nlohmann::json& in, far_opaque& out);

struct far_lines {
  std::vector<line> lines;
};
void from_json(const nlohmann::json& in, far_lines& out);
void to_json(nlohmann::json& out, const far_lines& in);

}  // namespace json_types
