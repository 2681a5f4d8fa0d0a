#include <xfuture/core/coroutine.hpp>

namespace xf::detail {

void coroutine_base::unhandled_exception() noexcept {
  const error escaped = current_error();
  const bool confirmed = confirms_cancel(own_state(), escaped);
  if (!confirmed) own_state().store_error(escaped);
  ending_ = confirmed ? future_state::cancelled : future_state::failed;
}

bool coroutine_base::suspend_on(const any_future& awaited, std::source_location where) {
  if (!awaited.valid()) return false;
  if ((this_thread.loop == nullptr || !this_thread.may_suspend()) && awaited.done()) {
    this_thread.refill_budget();
    return false;
  }
  wait_for(*access::state_of(awaited), cancellation::forward, where);
  leave();
  return true;
}

void coroutine_base::resume(work& self) noexcept {
  auto& coroutine = static_cast<coroutine_base&>(self);
  coroutine.end_wait();
  coroutine.enter();
  coroutine.frame_.resume();
}

void coroutine_base::finish() noexcept {
  state_base& own = own_state();
  const future_state ending = ending_;
  set_outcome(ending);
  const local_scope for_the_log = scope_for_ending(ending);
  frame_.destroy();
  own.publish(ending);
  own.release(state_base::one_keeper);
}

}  // namespace xf::detail
