#pragma once

#include <xfuture/core/detail/waiter.hpp>

namespace xf {

/// A flag that tasks and threads can wait for. It starts unset. A copyable handle for any thread, which needs no loop.
/// When the last handle goes, the waits that are left end `closed`.
class event {
 public:
  event();
  // Never moved from, so that no handle is ever empty.
  event(const event&) noexcept = default;
  event& operator=(const event&) noexcept = default;
  ~event() = default;

  /// Resolves once the event is set, after the waits that began before it. Cancelling only ends this wait.
  xfuture<void> wait() const;
  /// Ends every wait, even if `reset()` follows at once.
  void set() const noexcept;
  void reset() const noexcept;
  bool is_set() const noexcept;

 private:
  detail::counted<detail::monitor> core_;
};

}  // namespace xf
