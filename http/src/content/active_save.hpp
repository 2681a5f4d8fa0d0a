#pragma once

#include <cstdint>

#include <xfuture/core/detail/list.hpp>
#include <xfuture/core/future.hpp>

namespace xf::http::detail {

/// Shows a call of `http::save` to the servers on its thread, which do not take a half-close as a reason to cancel a
/// handler that waits for the disk. It is a local of that call's coroutine. Heavy work shows itself in the same way.
class active_save : public xf::detail::list_node<active_save> {
 public:
  active_save() noexcept;
  ~active_save();

  /// While it waits for its body, it is like any other wait.
  void set_reading(bool reading) noexcept;

  /// Whether `awaited` waits, through any chain of futures, for a save on this thread that waits for the disk.
  static bool holds_up(const any_future& awaited) noexcept;
  /// A number that changes whenever a save on this thread moves on.
  static std::uint32_t steps() noexcept;

 private:
  const xf::detail::state_base& future_;
};

}  // namespace xf::http::detail
