#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include <xfuture/core/detail/byte_buffer.hpp>

namespace xf::http::detail {

/// The part of a body that waits for its reader. One piece is kept without a copy, and any more are joined.
class piece_queue {
 public:
  std::size_t size() const noexcept { return first_.size() + later_.size(); }
  bool empty() const noexcept { return size() == 0; }

  void append(std::string_view data) { later_.append(data); }
  void append(bytes data) {
    if (!empty()) return append(data.view());
    first_ = std::move(data);
  }
  /// For a reader that will take all at once, which then costs no further copy.
  void join(bytes data) {
    if (!first_.empty() && later_.empty() && !data.empty()) {
      later_.prepare(first_.size() + data.size());
      later_.append(first_.view());
      first_ = {};
    }
    append(std::move(data));
  }

  /// The next piece, which is empty only if the queue is.
  bytes take() noexcept { return first_.empty() ? later_.take() : std::move(first_); }
  bytes take_all() {
    if (first_.empty() || later_.empty()) return take();
    xf::detail::byte_buffer all;
    all.prepare(size());
    all.append(first_.view());
    all.append(later_.view());
    *this = {};
    return all.take();
  }

 private:
  bytes first_;
  xf::detail::byte_buffer later_;
};

}  // namespace xf::http::detail
