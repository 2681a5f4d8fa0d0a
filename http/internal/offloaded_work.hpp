#pragma once

#include <cstdint>

#include <xfuture/core/detail/list.hpp>
#include <xfuture/core/future.hpp>

namespace xf::http::detail {

/// Shows the servers on its thread a wait that ends by itself: for the disk, for the pool or for a turn of the loop.
/// They do not take a half-close as a reason to cancel what waits for that. It is a local of the coroutine that waits.
class offloaded_work : public xf::detail::list_node<offloaded_work> {
 public:
  offloaded_work() noexcept;
  ~offloaded_work();

  /// While it waits for its body, it is like any other wait.
  void set_reading(bool reading) noexcept;

  /// Whether `awaited` is such work on this thread that is not reading, or waits for any through a chain of futures.
  static bool holds_up(const any_future& awaited) noexcept;
  /// A number that changes whenever such work on this thread moves on.
  static std::uint32_t steps() noexcept;

 private:
  const xf::detail::state_base& future_;
};

}  // namespace xf::http::detail
