#pragma once

#include <xfuture/core/cleanup.hpp>

#include "core/internal/loop_operation.hpp"

namespace xf::net::detail {

template <class Core>
class close_operation final : public xf::detail::loop_operation<void> {
 public:
  explicit close_operation(Core& core) : loop_operation(core.loop()), core_(&core) {}

 private:
  void start() noexcept override {
    core_->close();
    resolve();
  }
  void withdraw() noexcept override {}

  xf::detail::counted<Core> core_;
};

/// For an object whose `close()` is done when it returns. Any thread. Cancelling has no effect.
template <class Core>
xfuture<void> close_on_its_loop(Core& core) {
  return shield((new close_operation<Core>(core))->launch(xf::detail::budget_rule::ignore));
}

}  // namespace xf::net::detail
