#include "http/src/h2/memory.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <new>
#include <utility>

#include <xfuture/core/detail/pool.hpp>

namespace xf::http::h2 {
namespace {

constexpr std::size_t largest_allocation = std::numeric_limits<std::ptrdiff_t>::max() / 2;

// The pool rounds larger sizes up to a power of two, which would double each connection's frame buffer.
bool suits_pool(std::size_t whole) noexcept { return whole <= xf::detail::pool_largest_stepped; }

}  // namespace

// The pool needs a block's size back, and nghttp2 does not keep it.
struct alignas(std::max_align_t) library_memory::block_tag {
  std::size_t whole;
  block_tag* next_marked = this;  // itself while the block is not marked

  static block_tag* of(void* block) noexcept { return static_cast<block_tag*>(block) - 1; }
  void free() noexcept { suits_pool(whole) ? xf::detail::pool_free(this, whole) : ::operator delete(this); }
};

library_memory::~library_memory() {
  while (marked_ != nullptr) {
    block_tag* const first = marked_;
    marked_ = first->next_marked;
    first->free();
  }
}

void* library_memory::allocate(std::size_t size, void* self) noexcept {
  if (size > largest_allocation) return nullptr;
  const std::size_t whole = size + sizeof(block_tag);
  try {
    return ::new (suits_pool(whole) ? xf::detail::pool_allocate(whole) : ::operator new(whole)) block_tag{whole} + 1;
  } catch (const std::bad_alloc&) {
    static_cast<library_memory*>(self)->ran_out_ = true;
    return nullptr;
  }
}

void library_memory::deallocate(void* block, void* self) noexcept {
  if (block == nullptr) return;
  auto& memory = *static_cast<library_memory*>(self);
  block_tag* const tag = block_tag::of(block);
  if (!memory.ran_out_) return tag->free();
  if (tag->next_marked == tag) tag->next_marked = std::exchange(memory.marked_, tag);
}

void* library_memory::allocate_zeroed(std::size_t count, std::size_t size, void* self) noexcept {
  if (size != 0 && count > largest_allocation / size) return nullptr;
  void* const block = allocate(count * size, self);
  return block != nullptr ? std::memset(block, 0, count * size) : nullptr;
}

void* library_memory::reallocate(void* block, std::size_t size, void* self) noexcept {
  void* const moved = allocate(size, self);
  if (moved == nullptr || block == nullptr) return moved;
  std::memcpy(moved, block, std::min(size, block_tag::of(block)->whole - sizeof(block_tag)));
  deallocate(block, self);
  return moved;
}

}  // namespace xf::http::h2
