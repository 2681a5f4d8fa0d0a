#pragma once

#include <cstdint>

#include <xfuture/core/detail/list.hpp>
#include <xfuture/core/future.hpp>

namespace xf::http::detail {

/// Shows work on what a client has sent, such as saving or parsing it, to the servers on its thread. They do not take a
/// half-close as a reason to cancel a handler that waits for that. It is a local of the coroutine that does the work.
class offloaded_work : public xf::detail::list_node<offloaded_work> {
 public:
  offloaded_work() noexcept;
  ~offloaded_work();

  /// While it waits for its body, it is like any other wait.
  void set_reading(bool reading) noexcept;

  /// Whether `awaited` waits, through any chain of futures, for such work on this thread that is not reading.
  static bool holds_up(const any_future& awaited) noexcept;
  /// A number that changes whenever such work on this thread moves on.
  static std::uint32_t steps() noexcept;

 private:
  const xf::detail::state_base& future_;
};

}  // namespace xf::http::detail
