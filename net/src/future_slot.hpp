#pragma once

#include <optional>
#include <utility>

#include <xfuture/core/future.hpp>

#include "core/internal/future_watch.hpp"

namespace xf::net::detail {

/// Holds the future of one call into the user's code, and queues a callback on the loop when that future has ended, on
/// whichever thread. Only for the loop. It must not be `busy` when it is destroyed.
template <class T>
class future_slot final : private xf::detail::future_watch {
 public:
  future_slot(xf::detail::loop_core& owner, unique_function<void()> on_end) noexcept
      : future_watch([](future_watch& self) noexcept { static_cast<future_slot&>(self).on_end_(); }),
        loop_(owner),
        on_end_(std::move(on_end)) {}

  /// From `start` until `take`.
  bool busy() const noexcept { return busy_; }
  bool ended() const noexcept { return busy_ && future_.done(); }

  /// `call` returns the future. What it throws becomes the result.
  template <class Call>
  void start(Call call) noexcept {
    try {
      future_ = call();
    } catch (...) {
      thrown_ = xf::detail::current_error();
    }
    busy_ = true;
    queue_after(future_, loop_);
  }

  void cancel() const noexcept { future_.cancel(); }

  /// Once it has `ended`. The callback does not come after this. An empty future has ended `closed`.
  result<T> take() noexcept {
    stop_waiting();
    busy_ = false;
    if (thrown_) return {future_state::failed, *std::exchange(thrown_, std::nullopt)};
    if (!future_.valid()) return {future_state::closed, error::closed()};
    return std::exchange(future_, {}).result();
  }

 private:
  xf::detail::loop_core& loop_;
  const unique_function<void()> on_end_;
  xfuture<T> future_;
  std::optional<error> thrown_;
  bool busy_ = false;
};

}  // namespace xf::net::detail
