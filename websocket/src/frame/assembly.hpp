#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include <xfuture/core/detail/byte_buffer.hpp>

namespace xf::websocket::detail {

/// The bytes of a message that comes in parts. A large one is kept in pieces of one size and joined at its end, since
/// buffers that grow side by side leave holes in the heap which nothing else can use.
class assembly {
 public:
  /// A piece is full at this size, and has some room beyond it.
  static constexpr std::size_t piece_size = std::size_t{60} * 1024;

  std::size_t size() const noexcept { return earlier_size_ + last_.size(); }
  std::size_t earlier_size() const noexcept { return earlier_size_; }
  /// About how much memory it has.
  std::size_t held() const noexcept { return (earlier_.size() * block_size) + std::max(last_.size(), reserved_); }

  /// The piece to append to, which is not full. It has room for as much of `expected` as fits.
  xf::detail::byte_buffer& open_piece(std::size_t expected) {
    if (last_.size() >= piece_size) {
      earlier_size_ += earlier_.emplace_back(last_.take()).size();
    }
    reserved_ = earlier_.empty() ? std::min(last_.size() + expected, piece_size) : piece_size;
    if (reserved_ > last_.size()) last_.prepare(reserved_ - last_.size());
    return last_;
  }
  xf::detail::byte_buffer& last_piece() noexcept { return last_; }

  /// Leaves it empty.
  bytes take() {
    assembly whole = std::exchange(*this, {});
    if (whole.earlier_.empty()) return whole.last_.take();
    xf::detail::byte_buffer joined;
    joined.prepare(whole.size());
    for (const bytes& each : whole.earlier_) joined.append(each.view());
    joined.append(whole.last_.view());
    return joined.take();
  }

 private:
  static constexpr std::size_t block_size = std::size_t{64} * 1024;

  xf::detail::byte_buffer last_;
  std::vector<bytes> earlier_;
  std::size_t earlier_size_ = 0;
  std::size_t reserved_ = 0;
};

}  // namespace xf::websocket::detail
