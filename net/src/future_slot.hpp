#pragma once

#include <optional>
#include <utility>

#include <xfuture/core/future.hpp>

#include "core/internal/loop_core.hpp"

namespace xf::net::detail {

/// Holds the future of one call into the user's code, and queues a callback on the loop when that future has ended, on
/// whichever thread. Only for the loop. It must not be `busy` when it is destroyed.
template <class T>
class future_slot final : private watch, private xf::detail::work {
 public:
  future_slot(xf::detail::loop_core& owner, unique_function<void()> on_end) noexcept
      : watch([](watch& self) noexcept { static_cast<future_slot&>(self).post(); }),
        work([](work& self) noexcept { static_cast<future_slot&>(self).on_end_(); }),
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
    // A stopping loop then cancels it only after the tasks that may still need it.
    if (future_.valid()) xf::detail::access::state_of(future_)->set_supervisor(&loop_);
    if (future_.add_watch(*this) != watch_status::pending) loop_.schedule(*this);
  }

  void cancel() const noexcept { future_.cancel(); }

  /// Once it has `ended`. The callback does not come after this. An empty future has ended `closed`.
  result<T> take() noexcept {
    future_.remove_watch(*this);
    loop_.retract(*this);
    busy_ = false;
    if (thrown_) return {future_state::failed, *std::exchange(thrown_, std::nullopt)};
    if (!future_.valid()) return {future_state::closed, error::closed()};
    return std::exchange(future_, {}).result();
  }

 private:
  // The loop may destroy this object, and its owner's hold on the loop, before `post` has returned.
  void post() noexcept { xf::detail::counted<xf::detail::loop_core>(&loop_)->post(*this); }

  xf::detail::loop_core& loop_;
  const unique_function<void()> on_end_;
  xfuture<T> future_;
  std::optional<error> thrown_;
  bool busy_ = false;
};

}  // namespace xf::net::detail
