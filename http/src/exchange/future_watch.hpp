#pragma once

#include <xfuture/core/future.hpp>

#include "core/internal/loop_core.hpp"

namespace xf::http::detail {

/// Has a loop call a hook after a future has ended, on whichever thread. It must not be destroyed while it is
/// `waiting`.
class future_watch : private watch, private xf::detail::work {
 public:
  using hook = void (*)(future_watch& self) noexcept;

  explicit future_watch(hook callback) noexcept
      : watch([](watch& self) noexcept {
          auto& ended = static_cast<future_watch&>(self);
          ended.loop_->post(ended);
        }),
        work([](work& self) noexcept {
          auto& ended = static_cast<future_watch&>(self);
          ended.loop_ = nullptr;
          ended.on_end_(ended);
        }),
        on_end_(callback) {}

  bool waiting() const noexcept { return loop_ != nullptr; }

  /// Returns whether there is anything to wait for: `awaited`, or a future from before. `loop` is this thread's.
  bool wait_for(const any_future& awaited, xf::detail::loop_core& loop) noexcept {
    if (waiting() || awaited.done()) return waiting();
    xf::detail::access::state_of(awaited)->set_supervisor(&loop);
    loop_ = &loop;
    if (awaited.add_watch(*this) != watch_status::pending) loop_ = nullptr;
    return waiting();
  }

 private:
  hook on_end_;
  xf::detail::loop_core* loop_ = nullptr;
};

}  // namespace xf::http::detail
