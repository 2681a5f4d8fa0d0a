#include "http/src/handlers/files/conditions.hpp"

#include <optional>

#include "http/src/message/field_lines.hpp"
#include "http/src/message/loose_date.hpp"

namespace xf::http::detail {
namespace {

enum class comparison : bool { strong, weak };

bool lists_tag(std::string_view list, std::string_view tag, comparison kind) noexcept {
  while (!list.empty()) {
    std::string_view listed = trim(take_until(list, ','));
    if (kind == comparison::weak && listed.starts_with("W/")) listed.remove_prefix(2);
    if (listed == tag || listed == "*") return true;
  }
  return false;
}

// A date proves nothing while the file could still change within its second.
bool is_same_version(std::string_view if_range, const validators& current) noexcept {
  return if_range == current.tag.view() || (parse_date(if_range) == current.modified && current.modified < current.now);
}

}  // namespace

condition_outcome judge_conditions(const headers& asked, const validators& current) noexcept {
  std::optional<bool> matches;
  std::optional<bool> is_held;
  std::optional<std::int64_t> unmodified_since;
  std::optional<std::int64_t> modified_since;
  std::string_view range;
  bool range_applies = true;
  for (std::string_view rest = headers_access::wire(asked); !rest.empty();) {
    const std::string_view line = take_line(rest);
    if (to_lower(line.front()) != 'i' && !is_line_of(line, "range")) continue;
    const std::string_view name = name_of(line);
    const std::string_view value = value_of(line, name.size());
    if (equals_ignoring_case(name, "if-match")) {
      matches = matches.value_or(false) || lists_tag(value, current.tag.view(), comparison::strong);
    } else if (equals_ignoring_case(name, "if-none-match")) {
      is_held = is_held.value_or(false) || lists_tag(value, current.tag.view(), comparison::weak);
    } else if (equals_ignoring_case(name, "if-unmodified-since")) {
      unmodified_since = parse_date(value);
    } else if (equals_ignoring_case(name, "if-modified-since")) {
      modified_since = parse_date(value);
    } else if (equals_ignoring_case(name, "if-range")) {
      range_applies = range_applies && is_same_version(value, current);
    } else if (equals_ignoring_case(name, "range")) {
      range = value;
    }
  }
  if (!matches.value_or(!unmodified_since || current.modified <= *unmodified_since)) return {.status = 412};
  if (is_held.value_or(modified_since && current.modified <= *modified_since)) return {.status = 304};
  return {.range = range_applies ? range : std::string_view()};
}

}  // namespace xf::http::detail
