#include "tests/http/json_models.hpp"

namespace json_types {

void from_json(const nlohmann::json& in, far_opaque& out) { in.at("count").get_to(out.count); }

void from_json(const nlohmann::json& in, far_lines& out) { in.get_to(out.lines); }
void to_json(nlohmann::json& out, const far_lines& in) { out = in.lines; }

}  // namespace json_types
