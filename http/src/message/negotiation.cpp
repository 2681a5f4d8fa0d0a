#include "http/src/message/negotiation.hpp"

#include "http/src/message/ascii.hpp"

namespace xf::http::detail {
namespace {

constexpr int full_weight = 1000;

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

int coding_weight(const headers& asked, std::string_view coding) noexcept {
  int of_any_other = 0;
  for (auto [name, list] : asked) {
    if (!equals_ignoring_case(name, "accept-encoding")) continue;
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
