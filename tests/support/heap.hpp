#pragma once

#include <malloc.h>

#include <cstddef>

#include <xfuture/core/detail/pool.hpp>

// NOLINTNEXTLINE(readability-identifier-naming): the sanitizers choose this name
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace xf::test {

/// The bytes that the whole process has allocated, without those that lie idle in this thread's pool.
inline std::size_t heap_in_use() {
  xf::detail::pool_trim();
  if (__sanitizer_get_current_allocated_bytes != nullptr) return __sanitizer_get_current_allocated_bytes();
  return ::mallinfo2().uordblks;
}

}  // namespace xf::test
