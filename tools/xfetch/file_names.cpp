#include "file_names.hpp"

#include "printable.hpp"
#include "text.hpp"
#include "urls.hpp"

namespace xfetch {
namespace {

std::string without_folders(std::string_view path) { return std::string(path.substr(path.find_last_of("/\\") + 1)); }

// Removes a parameter's value, and the semicolon after it. Servers leave the backslashes of a path unescaped.
std::string take_parameter_value(std::string_view& rest) {
  rest = trimmed(rest);
  if (!rest.starts_with('"')) return std::string(trimmed(cut(rest, ';')));
  std::string value;
  for (rest.remove_prefix(1); !rest.empty() && rest.front() != '"'; rest.remove_prefix(1)) {
    if (rest.starts_with("\\\"")) rest.remove_prefix(1);
    value += rest.front();
  }
  cut(rest, ';');
  return value;
}

}  // namespace

std::string name_in_url(std::string_view url) {
  const std::string_view target = target_of(url);
  return without_folders(target.substr(0, target.find('?')));
}

std::string name_in_disposition(std::string_view value) {
  for (std::size_t equals = value.find('='); equals != std::string_view::npos; equals = value.find('=')) {
    const std::string_view before = value.substr(0, equals);
    const bool is_wanted = lower_case(trimmed(before.substr(before.rfind(';') + 1))) == "filename";
    value.remove_prefix(equals + 1);
    const std::string name = without_folders(take_parameter_value(value));
    if (!is_wanted) continue;
    const bool is_plain =
        name.find_first_of(".-") != 0 && name.find('\t') == std::string::npos && printable(name) == name;
    return is_plain ? name : "";
  }
  return "";
}

}  // namespace xfetch
