#pragma once

#include <xfuture/core/future.hpp>

#include "core/internal/loop_core.hpp"

namespace xf::detail {

/// Has a hook called on a loop after a future has ended, on whichever thread. Its methods are for that loop, and it
/// must outlast its `waiting`. If the loop has stopped by then, the hook is called where the future ends.
class future_watch : private watch, private work {
 public:
  using hook = void (*)(future_watch& self) noexcept;

  explicit future_watch(hook callback) noexcept
      : watch(nullptr),
        work([](work& self) noexcept { static_cast<future_watch&>(self).call_hook(); }),
        on_end_(callback) {}

  bool waiting() const noexcept { return loop_ != nullptr; }

  /// Returns whether there is anything to wait for: `awaited`, or a future from before. A value that comes on `loop`
  /// calls the hook at once, as a listener. No other ending does, so cancelling never calls back.
  bool wait_for(const any_future& awaited, loop_core& loop) noexcept {
    if (waiting() || awaited.done()) return waiting();
    notify = [](watch& self) noexcept { static_cast<future_watch&>(self).call_hook_or_post(); };
    if (!attach(awaited, loop, supervision::direct)) loop_ = nullptr;
    return waiting();
  }

  /// The hook comes from the loop's queue in any case, also if `awaited` has ended or is empty. Not while `waiting`.
  /// A stopping loop cancels a supervised task only after the tasks that may still need it.
  void queue_after(const any_future& awaited, loop_core& loop, supervision kind = supervision::direct) noexcept {
    notify = [](watch& self) noexcept { static_cast<future_watch&>(self).post(); };
    if (!attach(awaited, loop, kind)) loop.schedule(*this);
  }

  /// The hook does not come after this. The caller must still hold the future.
  void stop_waiting() noexcept {
    if (!waiting()) return;
    if (awaited_ != nullptr) awaited_->detach_watch(*this, true);
    std::exchange(loop_, nullptr)->retract(*this);
  }

 private:
  bool attach(const any_future& awaited, loop_core& loop, supervision kind) noexcept {
    loop_ = &loop;
    awaited_ = access::state_of(awaited);
    if (awaited_ == nullptr) return false;
    awaited_->set_supervisor(&loop, kind);
    return awaited_->add_watch(*this) == watch_status::pending;
  }

  void call_hook_or_post() noexcept {
    loop_->is_current() && awaited_->state() == future_state::resolved ? call_hook() : post();
  }
  // The hook may destroy this object, and its owner's hold on the loop, before `post` has returned.
  void post() noexcept {
    if (!counted<loop_core>(loop_)->post(*this)) call_hook();
  }
  void call_hook() noexcept {
    loop_ = nullptr;
    on_end_(*this);
  }

  hook on_end_;
  state_base* awaited_ = nullptr;
  loop_core* loop_ = nullptr;
};

}  // namespace xf::detail
