#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <xfuture/core/detail/byte_buffer.hpp>
#include <xfuture/core/detail/pool.hpp>

#include "core/internal/descriptor.hpp"

namespace xf::net::detail {

/// A system call goes on for as long as the peer keeps up, and its loop waits. So none is given more bytes than this.
inline constexpr std::size_t largest_write = std::size_t{2} * 1024 * 1024;

/// A part of a file, which is not empty. It should be in the system's cache, since the loop waits while it is read.
struct file_range {
  std::shared_ptr<const xf::detail::descriptor> file;
  std::uint64_t offset = 0;
  std::size_t size = 0;
};

/// The bytes that a stream has yet to send. Small pieces are gathered in one buffer, and large ones are kept as they
/// are. What `front` and `gather` give stays in place until it is consumed, whatever is added meanwhile.
class send_queue {
 public:
  send_queue() noexcept = default;
  send_queue(const send_queue&) = delete;
  send_queue& operator=(const send_queue&) = delete;
  ~send_queue() { clear(); }

  std::size_t size() const noexcept { return sealed_size_ + tail_.size(); }
  bool empty() const noexcept { return size() == 0; }

  /// How much memory it alone keeps: files count nothing, and shared bytes count in part. It looks at every piece.
  std::size_t memory() const noexcept;

  /// The end of the queue, to write into directly.
  xf::detail::byte_buffer& tail() noexcept { return tail_; }
  void push(bytes data);
  /// Only for a stream that `carries_files()`.
  void push_file(file_range range);
  /// Moves all of `other` to the end. If it throws, both hold the bytes that they did.
  void splice(send_queue& other);

  /// The first piece if that is a file, and otherwise null. `front` and `gather` are only for when it is null.
  const file_range* front_file() const noexcept {
    return last_ != nullptr && first_.empty() ? &second()->range : nullptr;
  }
  /// The first piece.
  std::string_view front() noexcept {
    if (first_.empty()) {
      first_ = tail_.take();
      sealed_size_ = first_.size();
    }
    return first_.view();
  }
  /// The same, with a share in its memory.
  const bytes& share_front() noexcept {
    front();
    return first_;
  }
  /// Fills `pieces` with the first ones, up to any file and to `largest_write` bytes, and returns how many.
  std::size_t gather(std::span<iovec> pieces) noexcept;
  /// Drops the first `count` of the bytes that one of these gave.
  void consume(std::size_t count) noexcept;
  void clear() noexcept;

 private:
  struct piece : xf::detail::pooled {
    bytes data;
    file_range range;  // instead of `data`
    piece* next = this;
  };

  piece* second() const noexcept { return last_ != nullptr ? last_->next : nullptr; }
  piece* after(const piece& one) const noexcept { return &one != last_ ? one.next : nullptr; }
  void add_ring(piece& its_last) noexcept;
  void drop_second() noexcept;
  void seal_tail();
  bytes& new_place();
  piece& new_piece();

  bytes first_;
  piece* last_ = nullptr;  // of a ring of the pieces after the first
  std::size_t sealed_size_ = 0;
  xf::detail::byte_buffer tail_;
};

}  // namespace xf::net::detail
