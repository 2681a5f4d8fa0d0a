#pragma once

#include <atomic>

namespace xf::detail {

/// Waits for another thread: at first by spinning, and later by giving up the processor.
class backoff {
 public:
  void pause() noexcept;

 private:
  unsigned rounds_ = 0;
};

/// A lock of one byte, for a few pointer moves. No user code ever runs under it.
class spin_lock {
 public:
  void lock() noexcept {
    for (backoff wait; held_.exchange(true, std::memory_order_acquire);) wait.pause();
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }
  bool is_free() const noexcept { return !held_.load(std::memory_order_acquire); }
  /// Lets a holder finish unlocking before the memory is freed. Nobody else may be about to lock.
  void wait_until_free() const noexcept {
    for (backoff wait; !is_free();) wait.pause();
  }

 private:
  std::atomic<bool> held_{false};
};

}  // namespace xf::detail
