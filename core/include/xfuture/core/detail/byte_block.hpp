#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace xf::detail {

/// The counted header in front of the memory that `bytes` and `byte_buffer` point into.
struct byte_block {
  std::atomic<std::uint32_t> references{1};
  std::uint32_t capacity = 0;  // zero when the header is followed by a std::string that owns the bytes

  char* data() noexcept { return reinterpret_cast<char*>(this + 1); }

  void retain() noexcept { references.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    if (references.load(std::memory_order_acquire) == 1 || references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      destroy();
    }
  }

  /// Throws a `range` error from 2 GiB up.
  static byte_block* make(std::size_t least_capacity);
  void destroy() noexcept;
};

}  // namespace xf::detail
