#pragma once

#include <cstdint>
#include <string_view>

namespace xf::websocket::detail {

/// Checks UTF-8 that comes in pieces, which may be cut anywhere.
class utf8_checker {
 public:
  /// Returns false as soon as no further bytes could make the text valid.
  bool feed(std::string_view piece) noexcept;
  /// Whether the text so far is valid, and ends between two characters.
  bool complete() const noexcept { return state_ == 0; }

 private:
  std::uint8_t state_ = 0;
};

inline bool is_utf8(std::string_view text) noexcept {
  utf8_checker checker;
  return checker.feed(text) && checker.complete();
}

}  // namespace xf::websocket::detail
