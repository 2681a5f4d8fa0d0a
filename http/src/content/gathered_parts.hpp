#pragma once

#include <mutex>
#include <vector>

#include <xfuture/core/detail/byte_buffer.hpp>

#include "http/internal/memory_account.hpp"

namespace xf::http::detail {

/// The charges for the parts of a form that were read whole. Each is given back once nobody keeps its part, and those
/// that are kept for longer than this lives stay with the request. Any thread.
class gathered_parts {
 public:
  gathered_parts() = default;
  gathered_parts(const gathered_parts&) = delete;
  gathered_parts& operator=(const gathered_parts&) = delete;
  ~gathered_parts() {
    for (entry& each : entries_) {
      if (!is_dropped(each)) each.charge.leave_with_request();
    }
  }

  /// Returns the bytes to give to the reader.
  bytes add(bytes whole, memory_charge charge) {
    if (whole.empty()) return whole;
    // In a block that other parts share, it would never look dropped.
    if (xf::detail::byte_buffer::share_of(whole) < whole.size()) whole = bytes(whole.view());
    const std::lock_guard guard(mutex_);
    entries_.push_back({whole.slice(0, 0), std::move(charge)});
    return whole;
  }

  /// Looks past the newest part that is kept only when their number has doubled, so that keeping all stays linear.
  void release_dropped() {
    const std::lock_guard guard(mutex_);
    while (!entries_.empty() && is_dropped(entries_.back())) entries_.pop_back();
    if (entries_.size() < 2 * kept_at_last_look_) return;
    std::erase_if(entries_, is_dropped);
    kept_at_last_look_ = entries_.size();
  }

 private:
  struct entry {
    bytes empty_slice;  // its share is nothing for as long as anyone else has the block
    memory_charge charge;
  };

  static bool is_dropped(const entry& part) noexcept {
    return xf::detail::byte_buffer::share_of(part.empty_slice) != 0;
  }

  std::mutex mutex_;
  std::vector<entry> entries_;
  std::size_t kept_at_last_look_ = 0;
};

}  // namespace xf::http::detail
