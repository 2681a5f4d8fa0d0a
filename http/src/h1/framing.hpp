#pragma once

#include <cstdint>

namespace xf::http::h1 {

enum class framing_kind : std::uint8_t { none, length, chunked, until_close };

/// How the end of a body is told.
struct framing {
  framing_kind kind = framing_kind::none;
  std::uint64_t length = 0;  // zero for the other kinds

  static constexpr framing none() noexcept { return {}; }
  static constexpr framing of_length(std::uint64_t size) noexcept { return {framing_kind::length, size}; }
  static constexpr framing chunked() noexcept { return {framing_kind::chunked}; }
  static constexpr framing until_close() noexcept { return {framing_kind::until_close}; }

  /// Whether any byte follows the head.
  constexpr bool has_body() const noexcept {
    return kind == framing_kind::length ? length != 0 : kind != framing_kind::none;
  }

  friend constexpr bool operator==(const framing&, const framing&) = default;
};

}  // namespace xf::http::h1
