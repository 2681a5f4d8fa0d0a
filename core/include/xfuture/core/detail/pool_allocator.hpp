#pragma once

#include <cstddef>

#include <xfuture/core/detail/pool.hpp>

namespace xf::detail {

/// Gives a container, or a shared pointer, its memory from the pool.
template <class T>
struct pool_allocator {
  using value_type = T;

  pool_allocator() noexcept = default;
  template <class U>
  pool_allocator(const pool_allocator<U>& /*other*/) noexcept {}

  T* allocate(std::size_t count) const { return static_cast<T*>(pool_allocate(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) const noexcept { pool_free(block, count * sizeof(T)); }
  bool operator==(const pool_allocator& /*other*/) const noexcept = default;
};

}  // namespace xf::detail
