#include "http/src/h2/memory.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <limits>
#include <new>

#include <xfuture/core/detail/pool.hpp>

namespace xf::http::h2 {
namespace {

// The pool needs a block's size back, and nghttp2 does not keep it.
struct alignas(std::max_align_t) size_tag {
  std::size_t whole;
};

constexpr std::size_t largest_allocation = std::numeric_limits<std::ptrdiff_t>::max() - sizeof(size_tag);

// The pool rounds larger sizes up to a power of two, which would double each connection's frame buffer.
bool suits_pool(std::size_t whole) noexcept { return whole <= xf::detail::pool_largest_stepped; }

size_tag* tag_of(void* block) noexcept { return static_cast<size_tag*>(block) - 1; }

void* allocate(std::size_t size, void* /*unused*/) noexcept {
  if (size > largest_allocation) return nullptr;
  const std::size_t whole = size + sizeof(size_tag);
  try {
    return ::new (suits_pool(whole) ? xf::detail::pool_allocate(whole) : ::operator new(whole)) size_tag{whole} + 1;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void deallocate(void* block, void* /*unused*/) noexcept {
  if (block == nullptr) return;
  size_tag* const tag = tag_of(block);
  if (suits_pool(tag->whole)) return xf::detail::pool_free(tag, tag->whole);
  ::operator delete(tag);
}

void* allocate_zeroed(std::size_t count, std::size_t size, void* /*unused*/) noexcept {
  if (size != 0 && count > largest_allocation / size) return nullptr;
  void* const block = allocate(count * size, nullptr);
  return block != nullptr ? std::memset(block, 0, count * size) : nullptr;
}

void* reallocate(void* block, std::size_t size, void* /*unused*/) noexcept {
  void* const moved = allocate(size, nullptr);
  if (moved == nullptr || block == nullptr) return moved;
  std::memcpy(moved, block, std::min(size, tag_of(block)->whole - sizeof(size_tag)));
  deallocate(block, nullptr);
  return moved;
}

}  // namespace

nghttp2_mem pooled_memory() noexcept { return {nullptr, allocate, deallocate, allocate_zeroed, reallocate}; }

}  // namespace xf::http::h2
