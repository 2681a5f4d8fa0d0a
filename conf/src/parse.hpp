#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace xf::conf::detail {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
inline constexpr std::string_view holds_nul_bytes =
    "the file holds NUL bytes, as UTF-16 and UTF-32 do: save it as UTF-8";

/// A JSON value. Only parse.cpp pays for compiling the JSON library.
struct node {
  enum class type { object, list, string, number, literal };

  type kind = type::literal;
  std::string text = {};  ///< a string's content, or how a number, true, false or null was written
  double number = 0;
  std::string key = {};             ///< in an object, where no two are the same
  std::vector<node> children = {};  ///< in the file's order
};

/// Reads UTF-8 JSON, which may have a byte-order mark and comments. `file` is the name that errors give.
node parse(std::string_view file, std::string_view text);
/// Plain JSON, with each number as it was written.
std::string to_text(const node& value);

bool is_utf8(std::string_view text);

}  // namespace xf::conf::detail
