#pragma once

#include <string>
#include <string_view>

#include "http/src/message/ascii.hpp"

namespace xf::http::detail {

constexpr bool is_letter(char c) noexcept { return to_lower(c) >= 'a' && to_lower(c) <= 'z'; }

/// Percent-encodes every byte that `stays` does not accept.
template <class Predicate>
std::string escape(std::string_view text, Predicate stays) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string escaped;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (stays(c)) {
      escaped += c;
    } else {
      escaped.append({'%', digits[code >> 4], digits[code & 15]});
    }
  }
  return escaped;
}

/// Leaves only what means nothing in any part of a URL.
inline std::string percent_encode(std::string_view text) {
  return escape(text,
                [](char c) { return is_letter(c) || is_digit(c) || c == '-' || c == '.' || c == '_' || c == '~'; });
}

}  // namespace xf::http::detail
