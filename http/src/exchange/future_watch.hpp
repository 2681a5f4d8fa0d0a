#pragma once

#include <xfuture/core/future.hpp>

#include "core/internal/loop_core.hpp"

namespace xf::http::detail {

/// Has a hook called on a loop after a future has ended, on whichever thread. A value that comes on that loop calls it
/// at once, as a listener. No other ending does, so cancelling never calls back. It must outlast its `waiting`.
class future_watch : private watch, private xf::detail::work {
 public:
  using hook = void (*)(future_watch& self) noexcept;

  explicit future_watch(hook callback) noexcept
      : watch([](watch& self) noexcept { static_cast<future_watch&>(self).on_ended(); }),
        work([](work& self) noexcept { static_cast<future_watch&>(self).call_hook(); }),
        on_end_(callback) {}

  bool waiting() const noexcept { return loop_ != nullptr; }

  /// Returns whether there is anything to wait for: `awaited`, or a future from before. `loop` is this thread's.
  bool wait_for(const any_future& awaited, xf::detail::loop_core& loop) noexcept {
    if (waiting() || awaited.done()) return waiting();
    awaited_ = xf::detail::access::state_of(awaited);
    awaited_->set_supervisor(&loop);
    loop_ = &loop;
    if (awaited.add_watch(*this) != watch_status::pending) loop_ = nullptr;
    return waiting();
  }

 private:
  void on_ended() noexcept {
    if (loop_->is_current() && awaited_->state() == future_state::resolved) return call_hook();
    loop_->post(*this);
  }
  void call_hook() noexcept {
    loop_ = nullptr;
    on_end_(*this);
  }

  hook on_end_;
  xf::detail::state_base* awaited_ = nullptr;
  xf::detail::loop_core* loop_ = nullptr;
};

}  // namespace xf::http::detail
