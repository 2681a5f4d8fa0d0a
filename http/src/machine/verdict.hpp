#pragma once

#include <cstdint>

namespace xf::http::detail {

enum class parse_state : std::uint8_t { incomplete, complete, refused };

/// What a parser makes of the bytes so far. A refusal says what to answer, and why.
struct verdict {
  parse_state state = parse_state::incomplete;
  std::uint16_t status = 0;  // of a refusal: what to answer
  const char* reason = "";   // of a refusal: static text, with none of the peer's bytes

  bool incomplete() const noexcept { return state == parse_state::incomplete; }
  bool complete() const noexcept { return state == parse_state::complete; }
  bool refused() const noexcept { return state == parse_state::refused; }
};

inline constexpr verdict unfinished{parse_state::incomplete};
inline constexpr verdict well_formed{parse_state::complete};

constexpr verdict refusal(std::uint16_t status, const char* reason) noexcept {
  return {parse_state::refused, status, reason};
}

}  // namespace xf::http::detail
