#pragma once

#include <atomic>
#include <cstddef>

namespace xf::detail {

/// Threads get 1, 2, 3 and so on, in the order in which they first ask. For spreading them over several locks.
inline std::size_t thread_number() noexcept {
  static constinit std::atomic<std::size_t> latest{0};
  static constinit thread_local std::size_t own = 0;
  if (own == 0) own = latest.fetch_add(1, std::memory_order_relaxed) + 1;
  return own;
}

}  // namespace xf::detail
