#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <xfuture/core/detail/list.hpp>

namespace xf::http::h2 {

/// As in RFC 9218, but a stream that states none takes turns, so that no large answer holds up the others.
struct priority {
  static constexpr std::uint8_t urgencies = 8;

  /// From the value of a Priority field. What it does not understand keeps the RFC's default.
  static priority parse(std::string_view text) noexcept;

  std::uint8_t urgency = 3;  // zero is the most urgent
  bool incremental = true;
};

/// Decides which of the streams that have data to send writes the next frame. The most urgent go first. Among equals,
/// incremental ones take turns, the others go one after another by number, and the two groups alternate.
class scheduler {
 public:
  /// It leaves by unlinking itself, which it must before its priority changes.
  struct entry : xf::detail::list_node<entry> {
    std::uint32_t id = 0;
    h2::priority priority;
  };

  void add(entry& ready) noexcept;
  /// Removes the one whose turn it is. Null if there is none.
  entry* take_next() noexcept;
  bool empty() noexcept { return most_urgent() == nullptr; }

 private:
  struct level {
    xf::detail::list<entry> in_order;
    xf::detail::list<entry> in_turns;
  };

  level* most_urgent() noexcept;

  std::array<level, priority::urgencies> levels_;
  std::uint8_t used_levels_ = 0;  // a bit for each that may hold an entry
  bool in_order_is_next_ = false;
};

}  // namespace xf::http::h2
