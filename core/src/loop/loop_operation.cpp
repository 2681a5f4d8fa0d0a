#include "core/internal/loop_operation.hpp"

namespace xf::detail {

loop_operation_base::loop_bridge::loop_bridge(loop_operation_base& owner, state_base* born) noexcept
    : bridge_core(born),
      work([](work& self) noexcept { static_cast<loop_bridge&>(self).operation.start_or_cancel_on_loop(); }),
      operation(owner) {}

loop_operation_base::loop_bridge::~loop_bridge() {
  if (!launched) target().release(state_base::one_future);
}

// A start that is still on its way sees the cancellation for itself.
void loop_operation_base::loop_bridge::stop() {
  const std::lock_guard guard(lock);
  if (started && !leaving) cancel_posted = operation.loop_.post(*this);
}

state_base& loop_operation_base::launch(route way) noexcept {
  state_base& target = bridge_.target();
  bridge_.launched = true;
  if (way == route::at_once) {
    bridge_.started = true;
    start();
  } else if (way == route::queued ? !loop_.operations().push(bridge_) : !loop_.post(bridge_)) {
    close();
  }
  bridge_.end_setup();
  return target;
}

void loop_operation_base::start_or_cancel_on_loop() noexcept {
  if (bridge_.started) return on_cancel();
  {
    const std::lock_guard guard(bridge_.lock);
    bridge_.started = !cancel_requested();
  }
  bridge_.started ? start() : cancel();
}

bool loop_operation_base::begin_report() noexcept {
  if (!bridge_.begin_report()) return false;
  if (bridge_.started) withdraw();
  // The bridge calls `stop` no more from here on, and has called it only if there is a cancellation to be seen.
  if (cancel_requested()) {
    const std::lock_guard guard(bridge_.lock);
    bridge_.leaving = true;
    if (bridge_.cancel_posted) loop_.retract(bridge_);
  }
  return true;
}

}  // namespace xf::detail
