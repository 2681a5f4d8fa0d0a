#pragma once

#include <string_view>

#include "http/src/message/known_fields.hpp"

// For code that looks for several fields in one pass over a message's wire lines.
namespace xf::http::detail {

/// Whether a valid wire line is of the field `lower`, which is a word as `is_word` takes it.
[[gnu::always_inline]] inline bool is_line_of(std::string_view line, std::string_view lower) noexcept {
  return line.size() > lower.size() && line[lower.size()] == ':' && is_word(line.substr(0, lower.size()), lower);
}

/// Sets `value` if the line is of the field `lower`, and no earlier one has been.
[[gnu::always_inline]] inline void note_first(std::string_view line, std::string_view lower,
                                              std::string_view& value) noexcept {
  if (is_line_of(line, lower) && value.data() == nullptr) value = value_of(line, lower.size());
}

}  // namespace xf::http::detail
