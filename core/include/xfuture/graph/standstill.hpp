#pragma once

#include <memory>

namespace xf {

class runtime;

/// Parks every loop of a runtime between two tasks, for as long as it lives. Other threads, such as a pool's, go on.
class standstill {
 public:
  /// Blocks until all are parked. Throws a `state` error on a thread of that runtime, and a `closed` one if the runtime
  /// has begun to stop.
  explicit standstill(const runtime& parked);

 private:
  class gate;
  struct opener {
    void operator()(gate* shut) const noexcept;
  };

  std::shared_ptr<gate> gate_;
  std::unique_ptr<gate, opener> shut_;  // a member, so that a constructor that throws opens the gate too
};

}  // namespace xf
