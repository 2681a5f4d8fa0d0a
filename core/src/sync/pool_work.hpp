#pragma once

#include <optional>

#include <xfuture/core/detail/bridge_core.hpp>

#include "core/internal/loop_core.hpp"
#include "core/src/sync/pool_client.hpp"

namespace xf::detail {

/// One function on its way through a pool. Call `start`, or `refuse`, once; either may delete it.
class pool_work final : private bridge_core, private work, public pooled {
 public:
  /// Takes a promise of its own on `target`.
  pool_work(state_base& target, pool_function function) noexcept;

  /// Queues it with `client`. It holds `place` until it leaves the queue.
  void start(pool_client& client, permit place) noexcept;
  void refuse(future_state ending, const error* failure = nullptr) noexcept;
  void refuse(const error& failure) noexcept { refuse(future_state::failed, &failure); }

 private:
  struct stop_hook : xf::detail::cancel_hook {
    explicit stop_hook(state_base& own) noexcept;
    state_base& target;
  };

  std::string describe() const override { return "work on a thread pool"; }
  void stop() override;
  void finish(future_state ending) noexcept override;

  void perform() noexcept;
  future_state call_function() noexcept;
  void end(future_state ending) noexcept;

  pool_function function_;
  task_locals locals_ = task_locals::current();
  std::optional<outside_work> for_the_submitting_loop_;
  counted<pool_client> client_;
  permit place_;
  stop_hook on_client_stop_;
};

}  // namespace xf::detail
