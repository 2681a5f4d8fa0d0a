#pragma once

#include <algorithm>
#include <cstddef>

#include "core/internal/loop_core.hpp"

namespace xf::websocket::detail {

/// How many bytes all sockets of a loop may inflate or compress before its other work gets a turn.
class zlib_allowance final : private xf::detail::work {
 public:
  static zlib_allowance& of_this_loop() noexcept {
    static thread_local zlib_allowance own;
    return own;
  }

  /// What one socket may do now. It is never nothing, so a small message does not wait for others' large ones.
  std::size_t step() const noexcept { return std::max(left_, least_step); }

  void spend(std::size_t count) noexcept {
    left_ -= std::min(left_, count);
    xf::detail::this_thread.loop->defer(*this);
  }

 private:
  static constexpr std::size_t whole = std::size_t{256} * 1024;
  static constexpr std::size_t least_step = 4096;

  zlib_allowance() noexcept : work([](work& self) noexcept { static_cast<zlib_allowance&>(self).left_ = whole; }) {}

  std::size_t left_ = whole;
};

}  // namespace xf::websocket::detail
