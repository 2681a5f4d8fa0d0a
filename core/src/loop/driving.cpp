#include "core/internal/loop_core.hpp"
#include "core/src/loop/stall_backoff.hpp"

// How the thread of a loop runs it while it waits for a future, and where it may not.
namespace xf::detail {

void loop_core::check_may_drive(std::string_view operation) const {
  if (!is_current())
    throw exception(error_kind::state, operation, "only the loop's own thread can, until it has stopped");
  if (running_ || this_thread.task != nullptr || this_thread.in_listener) {
    throw exception(error_kind::state, operation,
                    "that cannot be done from inside the loop: return from the task first");
  }
  if (!this_thread.may_suspend()) refuse_to_suspend();
}

void loop_core::check_may_block() const {
  if (this_thread.task != nullptr) {
    if (this_thread.task->take_broken_wait()) broken_wait_error().raise();
    refuse_to_block("in a coroutine, or in a spawned function that returns a future");
  }
  if (running_) refuse_to_block("in a handler or a callback of a running loop");
  if (host_) refuse_to_block("on the thread of a loop that lives on an io_context");
}

void loop_core::block(const blocked_call& call) {
  const struct driving {
    const blocked_call*& noted;
    ~driving() { noted = nullptr; }
  } scope{driving_call_ = &call};
  const bool could_hang = call.deadline == clock::never && !call.has_token;
  stall_backoff patience;
  do {
    const bool in_vain =
        turn(call.decided() ? now_ : call.deadline, could_hang ? patience.time() : clock::duration::max());
    if (patience.note(in_vain)) refuse_if_stalled(call.awaited);
  } while (!call.decided() && now_ < call.deadline);
  poller_->submit();
}

void loop_core::unblock() noexcept {
  if (!is_current()) poller_->wake();
}

}  // namespace xf::detail
