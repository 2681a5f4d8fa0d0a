#pragma once

#include <algorithm>
#include <chrono>

namespace xf::detail {

/// Watches for a condition for about as long as it takes to put a thread to sleep and wake it again. Each time that is
/// in vain it sits out twice as many calls, so long waits and busy processors cost next to nothing. For one thread.
class brief_spin {
 public:
  template <class Condition>
  bool until(Condition holds) noexcept {
    if (to_sit_out_ != 0) {
      --to_sit_out_;
      return false;
    }
    const auto end = std::chrono::steady_clock::now() + longest;
    while (!holds()) {
      if (std::chrono::steady_clock::now() < end) continue;
      to_sit_out_ = penalty_ = std::min((2 * penalty_) + 1, greatest_penalty);
      return false;
    }
    penalty_ /= 2;
    return true;
  }

 private:
  static constexpr std::chrono::microseconds longest{50};
  static constexpr unsigned greatest_penalty = 1023;

  unsigned penalty_ = 0;
  unsigned to_sit_out_ = 0;
};

}  // namespace xf::detail
