#pragma once

#include <cstddef>

namespace xf::detail {

/// Memory to run on, with a guard below it. It comes from the calling thread's pool, and returns to that of the thread
/// that destroys it.
class stack {
 public:
  /// Throws an `argument` error for a size outside 16 KiB to 1 GiB, and a `memory` error if the system has no room.
  explicit stack(std::size_t size);
  stack(const stack&) = delete;
  stack& operator=(const stack&) = delete;
  ~stack();

  char* bottom() const noexcept { return bottom_; }
  std::size_t size() const noexcept { return size_; }

 private:
  std::size_t size_;
  char* bottom_;
};

}  // namespace xf::detail
