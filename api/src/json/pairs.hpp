#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/api/detail/shape.hpp>

#include "api/src/json/fault_list.hpp"

// Values as a URL, a header or a form has them: as names with text.
namespace xf::api::detail {

using text_pairs = std::vector<std::pair<std::string, std::string>>;

/// What a form says of a file, beside its content.
struct file_label {
  std::string filename;
  std::string content_type;
};
/// By the number of their pair.
using file_labels = std::map<std::size_t, file_label>;

struct sent_text {
  std::string_view content;
  const file_label* label = nullptr;  ///< null if it is no file
};

/// Pairs have no way to spell an empty list but to leave it out.
inline bool may_be_left_out(const part& field) {
  return field.may_be_absent || (field.type().is == kind::array && !field.type().is_bounded);
}

/// What is inside any lists, optionals and codecs.
inline const shape& scalar_in(const shape& type) {
  const shape* inside = &type;
  while (inside->is >= kind::object) inside = &inside->inner();
  return *inside;
}

/// Fills a scalar, a list or an optional of those from all the values of one name. `texts` is not empty.
void read_texts(const shape& type, void* value, std::span<const sent_text> texts, const place& where,
                fault_list& faults);
/// Fills a struct of such fields, from pairs as a browser's form sends them.
void read_pairs(const shape& type, void* value, const text_pairs& pairs, const file_labels& files, fault_list& faults);
text_pairs write_pairs(const shape& type, const void* value);

}  // namespace xf::api::detail
