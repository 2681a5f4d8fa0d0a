#include "http/src/handlers/router/path_check.hpp"

#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/handlers/router/path_readings.hpp"
#include "http/src/message/segments.hpp"

namespace xf::http::detail {

bool climbs_out(std::string_view pattern, std::string_view raw_path) {
  while (!pattern.empty()) {
    const segment_kind kind = classify_segment(take_segment(pattern)).kind;
    if (kind == segment_kind::rest) break;
    const std::string_view from_here = raw_path;
    const std::string_view segment = from_here.substr(0, take_segment(raw_path).size() + 1);
    if (kind == segment_kind::parameter && !other_readings(segment)) return true;
  }
  return !other_readings(raw_path);
}

std::optional<response> refusal_of_path(const request& incoming) {
  const request_data& data = access::data_of(incoming);
  if (!data.raw_path.starts_with('/')) return std::nullopt;
  const std::string_view pattern = drop_segments(data.route.view(), data.raw_path.substr(0, data.raw_mounted));
  if (!data.path_evades_route && !climbs_out(pattern, data.raw_path.substr(data.raw_mounted))) return std::nullopt;
  return plain_answer(400, "the path is ambiguous: it could also be read as one that another route is for");
}

}  // namespace xf::http::detail
