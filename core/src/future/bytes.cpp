#include <xfuture/core/bytes.hpp>

#include <algorithm>
#include <cstring>
#include <new>

#include <xfuture/core/detail/byte_buffer.hpp>
#include <xfuture/core/detail/pool.hpp>
#include <xfuture/core/error.hpp>

namespace xf {
namespace {

constexpr std::size_t largest_block = std::size_t{1} << 31;
constexpr std::size_t largest_copied_string = 512;
constexpr std::size_t string_block_size = sizeof(detail::byte_block) + sizeof(std::string);

// The rare cases stand apart, so that a request's many small blocks pay for none of their registers.

[[gnu::noinline]] detail::byte_block* make_any_block(std::size_t least_capacity) {
  if (least_capacity >= largest_block) throw exception(error_kind::range, "buffer", "2 GiB or more in one piece");
  const std::size_t size =
      detail::pool_capacity_for(sizeof(detail::byte_block) + std::max<std::size_t>(least_capacity, 1));
  return ::new (detail::pool_allocate(size))
      detail::byte_block{.capacity = static_cast<std::uint32_t>(size - sizeof(detail::byte_block))};
}

[[gnu::noinline]] void destroy_string_block(detail::byte_block* block) noexcept {
  std::launder(reinterpret_cast<std::string*>(block->data()))->~basic_string();
  detail::pool_free(block, string_block_size);
}

}  // namespace

detail::byte_block* detail::byte_block::make(std::size_t least_capacity) {
  if (least_capacity == 0 || least_capacity > pool_largest_stepped - sizeof(byte_block)) {
    return make_any_block(least_capacity);
  }
  const std::size_t size = sizeof(byte_block) + least_capacity;
  if (pool_bins[pool_bin_of(size)].first == nullptr) return make_any_block(least_capacity);
  return ::new (pool_allocate(size))
      byte_block{.capacity = static_cast<std::uint32_t>(pool_capacity_for(size) - sizeof(byte_block))};
}

void detail::byte_block::destroy() noexcept {
  capacity != 0 ? pool_free(this, sizeof(byte_block) + capacity) : destroy_string_block(this);
}

bytes::bytes(std::string_view text) {
  if (text.empty()) return;
  block_ = detail::byte_block::make(text.size());
  std::memcpy(block_->data(), text.data(), text.size());
  view_ = {block_->data(), text.size()};
}

bytes::bytes(std::string&& text) {
  if (text.size() <= largest_copied_string) {
    *this = bytes(std::string_view(text));
    return;
  }
  block_ = ::new (detail::pool_allocate(string_block_size)) detail::byte_block;
  view_ = *::new (block_->data()) std::string(std::move(text));
}

std::size_t detail::byte_buffer::share_of(const bytes& data) noexcept {
  byte_block* const block = data.block_;
  if (block == nullptr) return 0;
  if (const std::uint32_t owners = block->references.load(std::memory_order_relaxed); owners != 1)
    return data.size() / owners;
  return block->capacity != 0 ? block->capacity : std::launder(reinterpret_cast<std::string*>(block->data()))->size();
}

void detail::byte_buffer::make_room(std::size_t count) {
  if (block_ == nullptr) {
    block_ = byte_block::make(count);
    return;
  }
  [this, count]() __attribute__((noinline)) {
    const std::size_t held = size();
    // Sliding only when it frees as much as it moves keeps a long run of appends linear.
    if (held <= begin_ && block_->capacity - held >= count) {
      std::memcpy(block_->data(), block_->data() + begin_, held);
    } else {
      byte_block* larger = byte_block::make(held + std::min(std::max(count, held / 2), largest_block));
      std::memcpy(larger->data(), block_->data() + begin_, held);
      std::exchange(block_, larger)->destroy();
    }
    begin_ = 0;
    end_ = static_cast<std::uint32_t>(held);
  }();
}

}  // namespace xf
