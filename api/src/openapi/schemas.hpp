#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "api/src/json/writer.hpp"

namespace xf::api::detail {

/// Gives out names that differ, by adding a number.
class name_pool {
 public:
  std::string unique(const std::string& wanted);

 private:
  std::set<std::string> taken_;
};

/// The runs of letters and digits in `words`, with `_` between them.
std::string as_identifier(std::string_view words);

/// Writes types as JSON Schema. Structs and enums become references, and then components.
class schema_writer {
 public:
  explicit schema_writer(json_writer& out) noexcept : out_(out) {}

  void write(const shape& type);
  /// With its description and its default. A URL or a form has no null, so there an optional is only not required.
  void write_field(const shape& owner, std::size_t index, bool is_text);
  /// A struct itself, where `write` would refer to it.
  void write_struct(const shape& type, bool is_text);
  /// The object of all that has been referred to.
  void write_components();

 private:
  void write_keywords(const shape& type);
  void write_number(const shape& type);
  void write_lengths(const shape& type, std::string_view least, std::string_view most);
  void write_enum(const shape& type);
  std::string name_of(const shape& type);

  json_writer& out_;
  name_pool names_;
  std::vector<std::pair<const shape*, std::string>> components_;
};

/// What is inside any optionals.
const shape& without_null(const shape& type);

}  // namespace xf::api::detail
