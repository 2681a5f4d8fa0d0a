#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xf::http::detail {

/// Whether a value such as `form-data; name="a"` has `kind` before its parameters, in any letter case.
bool is_of_kind(std::string_view value, std::string_view kind) noexcept;

/// Such a value with `text` as its parameter `name`, at the end and in place of any that it had. The others keep their
/// spelling. `text` holds no quote or backslash.
std::string with_parameter(std::string_view value, std::string_view name, std::string_view text);

/// The parameters of such a value, without their quotes.
class field_parameters {
 public:
  /// Nothing if they are malformed, or a name is repeated, since two readers could then disagree.
  static std::optional<field_parameters> parse(std::string_view value);

  /// The name matches in any letter case.
  std::optional<std::string> find(std::string_view name) const;

 private:
  enum class backslash : bool { literal, escapes };

  bool read(std::string_view rest, backslash rule);

  std::vector<std::pair<std::string_view, std::string>> pairs_;  // the names are views of the value
};

}  // namespace xf::http::detail
