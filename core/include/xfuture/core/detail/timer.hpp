#pragma once

#include <cstddef>
#include <cstdint>

#include <xfuture/core/clock.hpp>

namespace xf::detail {

class timer_heap;

/// A precise timer in its owner's storage. It belongs to the loop of the thread that arms it.
class timer {
 public:
  timer(const timer&) = delete;
  timer& operator=(const timer&) = delete;

  /// Replaces any earlier deadline. Throws a `state` error if the thread has no loop.
  void arm(clock::time_point deadline);
  void disarm() noexcept;

 protected:
  timer() noexcept = default;
  ~timer() {
    if (heap_ != nullptr) disarm();
  }

 private:
  friend class timer_heap;

  virtual void on_time() noexcept = 0;

  timer_heap* heap_ = nullptr;
  std::size_t index_ = 0;
};

}  // namespace xf::detail
