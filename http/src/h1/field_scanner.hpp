#pragma once

#include <string_view>

#include "http/src/h1/cursor.hpp"
#include "http/src/h1/verdict.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http::h1 {

/// Checks field lines up to and including the empty line, and calls `visit(name, untrimmed_value)` for each.
/// If it runs out of input, the cursor is left where it can go on. A line that was resumed is visited only in part.
template <class Visitor>
[[gnu::always_inline]] inline verdict scan_fields(cursor& in, Visitor visit) noexcept {
  using detail::char_class;
  for (;;) {
    if (in.where == place::line_start) {
      if (in.at == in.end) return unfinished;
      if (!detail::is_in(char_class::token, *in.at)) break;
      in.where = place::name;
    }

    std::string_view name;
    if (in.where == place::name) {
      const char* const first = in.at;
      in.at = detail::skip<char_class::token>(first, in.end);
      if (in.at == in.end) return unfinished;
      if (*in.at != ':') {
        return detail::is_blank(*in.at) ? space_after_name
                                        : refusal(400, "a field's name is malformed or has no colon");
      }
      name = {first, in.at++};
      in.where = place::value;
    }

    const char* const value = in.at;
    in.at = detail::skip<char_class::text>(value, in.end);
    const verdict line_end = expect_line_end(in.rest(), "a control character in a field's value");
    if (!line_end.complete()) return line_end;
    visit(name, std::string_view(value, in.at));
    in.at += 2;
    in.where = place::line_start;
  }

  const verdict empty_line =
      expect_line_end(in.rest(), detail::is_blank(*in.at) ? folded_line.reason : "a field's name is malformed");
  if (empty_line.complete()) in.at += 2;
  return empty_line;
}

/// Goes on checking the field lines of `text` from `mark`, and moves `mark` to where it stops.
inline verdict resume_fields(std::string_view text, bookmark& mark) noexcept {
  cursor in(text, mark);
  const verdict result = scan_fields(in, [](std::string_view, std::string_view) {});
  mark = in.mark();
  return result;
}

/// The steps that every head takes. `parse_all(cursor&)` reads it from the start, and a head that arrives whole meets
/// nothing else. Once a head has broken off among its fields, only new bytes are checked until the last has come.
template <class Parser>
[[gnu::always_inline]] inline verdict parse_head(std::string_view input, std::size_t size_limit, bookmark& mark,
                                                 Parser parse_all) noexcept {
  size_limit = std::min(size_limit, largest_head);
  const std::string_view window = input.substr(0, size_limit);
  verdict result = mark.where() == place::start_line ? well_formed : resume_fields(window, mark);
  if (result.complete()) {
    cursor in(window);
    result = parse_all(in);
    mark = in.mark();
  }
  if (result.incomplete() && window.size() == size_limit) result = detail::head_too_large;
  if (!result.incomplete()) mark = {};
  return result;
}

}  // namespace xf::http::h1
