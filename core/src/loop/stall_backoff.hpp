#pragma once

#include <algorithm>
#include <chrono>

#include <xfuture/core/clock.hpp>

namespace xf::detail {

/// How long an idle loop waits before it asks whether it has stalled. A loop that has work never asks, and one that
/// stays idle asks ever more rarely.
class stall_backoff {
 public:
  clock::duration time() const noexcept { return time_; }

  /// Takes and returns whether a turn waited in vain.
  bool note(bool in_vain) noexcept {
    time_ = in_vain ? std::min<clock::duration>(time_ * 2, std::chrono::minutes(1)) : shortest;
    return in_vain;
  }

 private:
  static constexpr clock::duration shortest = std::chrono::milliseconds(50);

  clock::duration time_ = shortest;
};

}  // namespace xf::detail
