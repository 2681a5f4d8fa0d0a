#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

// Free lists of one thread, and so of its loop. A block may be freed on any thread, and joins that thread's lists.
namespace xf::detail {

// Small blocks end where the system allocator's do, which keeps one word in front of each and rounds up to two.
inline constexpr std::size_t pool_step = 16;
inline constexpr std::size_t pool_smallest = 8;
inline constexpr std::size_t pool_stepped_bins = 64;
inline constexpr std::size_t pool_largest_stepped = pool_smallest + ((pool_stepped_bins - 1) * pool_step);
inline constexpr std::size_t pool_largest = std::size_t{256} * 1024;

/// Small sizes rise in equal steps, and the rest in powers of two.
constexpr std::size_t pool_bin_of(std::size_t size) noexcept {
  if (size <= pool_largest_stepped) return (size + pool_step - pool_smallest - 1) / pool_step;
  return pool_stepped_bins + static_cast<std::size_t>(std::bit_width((size - 1) / 1024));
}

/// How many bytes a request for `size` really gets.
constexpr std::size_t pool_capacity_for(std::size_t size) noexcept {
  if (size <= pool_largest_stepped) return pool_smallest + (pool_bin_of(size) * pool_step);
  return size <= pool_largest ? std::bit_ceil(size) : size;
}

struct pool_bin {
  void* first = nullptr;
  std::uint32_t room = 0;  // stays zero under AddressSanitizer, so that no block is ever kept
};

extern constinit thread_local std::array<pool_bin, pool_bin_of(pool_largest) + 1> pool_bins;

void* pool_allocate_fresh(std::size_t size);
void pool_free_unbinned(void* block) noexcept;

/// Returns this thread's idle blocks to the system allocator.
void pool_trim() noexcept;

/// `size` is never zero.
inline void* pool_allocate(std::size_t size) {
  if (size <= pool_largest) {
    pool_bin& bin = pool_bins[pool_bin_of(size)];
    if (void* block = bin.first) {
      bin.first = *static_cast<void**>(block);
      ++bin.room;
      return block;
    }
  }
  return pool_allocate_fresh(size);
}

inline void pool_free_in_bin(void* block, std::size_t index) noexcept {
  pool_bin& bin = pool_bins[index];
  if (bin.room == 0) return pool_free_unbinned(block);
  *static_cast<void**>(block) = bin.first;
  bin.first = block;
  --bin.room;
}

inline void pool_free(void* block, std::size_t size) noexcept {
  size <= pool_largest ? pool_free_in_bin(block, pool_bin_of(size)) : pool_free_unbinned(block);
}

/// A base whose derived objects live in the pool. They are deleted as their own type or by a virtual destructor.
struct pooled {
  // NOLINTNEXTLINE(misc-new-delete-overloads): an unsized delete would be preferred to the sized one
  static void* operator new(std::size_t size) { return pool_allocate(size); }
  static void operator delete(void* block, std::size_t size) noexcept { pool_free(block, size); }
};

}  // namespace xf::detail
