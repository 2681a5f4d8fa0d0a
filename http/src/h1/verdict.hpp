#pragma once

#include <cstdint>

namespace xf::http::h1 {

enum class outcome : std::uint8_t { incomplete, complete, refused };

/// What a parser makes of the bytes so far. After a refusal the connection cannot carry another message.
struct verdict {
  outcome state = outcome::incomplete;
  std::uint16_t status = 0;  // of a refusal: what to answer
  const char* reason = "";   // of a refusal: static text, with none of the peer's bytes

  bool incomplete() const noexcept { return state == outcome::incomplete; }
  bool complete() const noexcept { return state == outcome::complete; }
  bool refused() const noexcept { return state == outcome::refused; }
};

inline constexpr verdict unfinished{outcome::incomplete};
inline constexpr verdict accepted{outcome::complete};

constexpr verdict refusal(std::uint16_t status, const char* reason) noexcept {
  return {outcome::refused, status, reason};
}

}  // namespace xf::http::h1
