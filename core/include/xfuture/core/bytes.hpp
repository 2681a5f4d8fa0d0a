#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <xfuture/core/detail/byte_block.hpp>

namespace xf {
namespace detail {
class byte_buffer;
}

/// An immutable run of bytes that owns its memory. Copies and slices share that memory, on any threads.
class bytes {
 public:
  bytes() noexcept = default;
  /// Copies `text`.
  bytes(std::string_view text);
  bytes(const char* text) : bytes(std::string_view(text)) {}
  bytes(const std::string& text) : bytes(std::string_view(text)) {}
  /// Takes over the memory of a large string, and copies a small one.
  bytes(std::string&& text);

  bytes(const bytes& other) noexcept : block_(other.block_), view_(other.view_) {
    if (block_ != nullptr) block_->retain();
  }
  bytes(bytes&& other) noexcept : block_(std::exchange(other.block_, nullptr)), view_(std::exchange(other.view_, {})) {}
  bytes& operator=(bytes other) noexcept {
    std::swap(block_, other.block_);
    std::swap(view_, other.view_);
    return *this;
  }
  ~bytes() {
    if (block_ != nullptr) block_->release();
  }

  const char* data() const noexcept { return view_.data(); }
  std::size_t size() const noexcept { return view_.size(); }
  bool empty() const noexcept { return view_.empty(); }
  const char* begin() const noexcept { return data(); }
  const char* end() const noexcept { return data() + size(); }

  /// Valid while this object is.
  std::string_view view() const& noexcept { return view_; }
  std::string_view view() && = delete;
  /// A copy as a string.
  std::string text() const { return std::string(view_); }

  /// At most `count` bytes from `offset`, without a copy. Throws `std::out_of_range` if `offset` is past the end.
  bytes slice(std::size_t offset, std::size_t count = std::string_view::npos) const {
    bytes part(*this);
    part.view_ = view_.substr(offset, count);
    return part;
  }

  /// Drops the first `count` bytes, or all of them if there are fewer.
  void remove_prefix(std::size_t count) noexcept {
    if (count < size()) {
      view_.remove_prefix(count);
    } else {
      *this = bytes();
    }
  }

  friend bool operator==(const bytes& left, const bytes& right) noexcept { return left.view_ == right.view_; }

 private:
  friend class detail::byte_buffer;
  bytes(detail::byte_block* block, std::string_view view) noexcept : block_(block), view_(view) {}

  detail::byte_block* block_ = nullptr;
  std::string_view view_;
};

}  // namespace xf
