#include "http/src/message/negotiation.hpp"

#include "http/src/message/field_lines.hpp"

namespace xf::http::detail {
namespace {

constexpr int full_weight = 1000;
constexpr std::string_view field_name = "accept-encoding";

// `parameter` is such as "q=0.5", or empty.
int weight_in(std::string_view parameter) noexcept {
  if (!equals_ignoring_case(trim(take_until(parameter, '=')), "q")) return full_weight;
  if (trim(take_until(parameter, '.')) == "1") return full_weight;
  int weight = 0;
  for (std::size_t at = 0; at < 3; ++at) {
    weight = (weight * 10) + (at < parameter.size() && is_digit(parameter[at]) ? parameter[at] - '0' : 0);
  }
  return weight;
}

}  // namespace

accepted_codings::accepted_codings(std::string_view lines) noexcept {
  while (!lines.empty()) {
    const std::string_view line = take_line(lines);
    if (is_line_of(line, field_name)) lines_ = {lines_.empty() ? line.begin() : lines_.begin(), line.end()};
  }
}

int accepted_codings::weight_of(std::string_view coding) const noexcept {
  int of_any_other = 0;
  for (std::string_view rest = lines_; !rest.empty();) {
    const std::string_view line = take_line(rest);
    std::string_view list = is_line_of(line, field_name) ? value_of(line, field_name.size()) : "";
    while (!list.empty()) {
      std::string_view item = take_until(list, ',');
      const std::string_view listed = trim(take_until(item, ';'));
      if (equals_ignoring_case(listed, coding)) return weight_in(item);
      if (listed == "*") of_any_other = weight_in(item);
    }
  }
  return of_any_other;
}

}  // namespace xf::http::detail
