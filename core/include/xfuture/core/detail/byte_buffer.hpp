#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include <xfuture/core/bytes.hpp>

namespace xf::detail {

/// A contiguous queue of bytes in pooled memory. Once it has been read to the end it holds no memory.
class byte_buffer {
 public:
  byte_buffer() noexcept = default;
  byte_buffer(const byte_buffer& other) { append(other.view()); }
  byte_buffer(byte_buffer&& other) noexcept
      : block_(std::exchange(other.block_, nullptr)),
        begin_(std::exchange(other.begin_, 0)),
        end_(std::exchange(other.end_, 0)) {}
  byte_buffer& operator=(byte_buffer other) noexcept {
    std::swap(block_, other.block_);
    std::swap(begin_, other.begin_);
    std::swap(end_, other.end_);
    return *this;
  }
  ~byte_buffer() {
    if (block_ != nullptr) block_->destroy();
  }

  std::size_t size() const noexcept { return end_ - begin_; }
  bool empty() const noexcept { return end_ == begin_; }
  char* data() noexcept { return block_ != nullptr ? block_->data() + begin_ : nullptr; }
  std::string_view view() const noexcept {
    return block_ != nullptr ? std::string_view(block_->data() + begin_, size()) : std::string_view();
  }

  /// Makes room for `count` more bytes and returns where they go. Earlier views become invalid.
  char* prepare(std::size_t count) {
    if (block_ == nullptr || block_->capacity - end_ < count) make_room(count);
    return block_->data() + end_;
  }
  /// Adds the first `count` of the prepared bytes to the contents.
  void commit(std::size_t count) noexcept { end_ += static_cast<std::uint32_t>(count); }

  /// `text` must not point into this buffer.
  void append(std::string_view text) {
    if (text.empty()) return;
    std::char_traits<char>::copy(prepare(text.size()), text.data(), text.size());
    commit(text.size());
  }

  /// Drops the first `count` bytes, which must be there.
  void consume(std::size_t count) noexcept {
    begin_ += static_cast<std::uint32_t>(count);
    if (empty()) clear();
  }
  /// Keeps only the first `count` bytes, which must be there.
  void truncate(std::size_t count) noexcept {
    end_ = begin_ + static_cast<std::uint32_t>(count);
    if (empty()) clear();
  }
  void clear() noexcept {
    if (block_ != nullptr) std::exchange(block_, nullptr)->destroy();
    begin_ = end_ = 0;
  }

  /// Hands over the contents without a copy.
  bytes take() noexcept {
    const std::string_view contents = view();
    begin_ = end_ = 0;
    return {std::exchange(block_, nullptr), contents};
  }
  /// Removes and returns the first `count` bytes, which must be there.
  bytes take(std::size_t count) {
    if (count == size()) return take();
    bytes prefix(view().substr(0, count));
    consume(count);
    return prefix;
  }

  /// The memory that `data` keeps: all of its block if nobody shares that now, and otherwise a part of its own size.
  static std::size_t share_of(const bytes& data) noexcept;

 private:
  void make_room(std::size_t count);

  byte_block* block_ = nullptr;
  std::uint32_t begin_ = 0;
  std::uint32_t end_ = 0;
};

}  // namespace xf::detail
