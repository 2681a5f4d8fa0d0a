#include <xfuture/core/detail/task_base.hpp>

#include "core/internal/loop_core.hpp"
#include "core/src/task/task_record.hpp"

namespace xf::detail {

task_base::waits::waits(task_base& waiter, loop_core& home) noexcept
    : watch(wake), cancel_hook(forward_cancel), task(waiter), loop(home), starter(waiter.caller_) {}

inline task_base::waits& task_base::begin_wait(std::source_location where) {
  if (!this_thread.may_suspend() && this_thread.task == this) refuse_to_suspend();
  if (!waits_) {
    waits_.emplace(*this, loop_core::current("await a pending future")).loop.add(*this);
    if (record_ != nullptr && !owns_record_) set_record(*record_);
    keep_locals();
  }
  waits_->where = where;
  waits_->since = waits_->loop.now();
  return *waits_;
}

void task_base::wait_for(state_base& awaited, cancellation policy, std::source_location where) {
  waits& current = begin_wait(where);
  current.awaited = &awaited;
  awaited.set_supervisor(&current.loop);
  own_.set_source(awaited, true);
  if (policy == cancellation::forward) own_.add_hook(current);
  if (awaited.add_watch(current) != watch_status::pending) current.loop.schedule(*this);
}

void task_base::wait_for_turn(std::source_location where) { begin_wait(where).loop.schedule(*this); }

void task_base::end_wait() noexcept {
  if (!waits_) return;
  waits_->loop.note_task_ran();
  if (waits_->awaited == nullptr) return;
  own_.forget_source();
  own_.remove_hook(*waits_);  // whose lock also waits for a running `inspect()`
  waits_->awaited = nullptr;
}

void task_base::break_wait() noexcept {
  if (!waits_ || waits_->awaited == nullptr || !waits_->awaited->detach_watch(*waits_, false)) return;
  wait_broken_ = true;
  waits_->loop.schedule(*this);
}

error broken_wait_error() noexcept {
  return {error_kind::state, "wait",
          "the loop is stopping, and nothing could ever end the future that this task awaits"};
}

void task_base::wake(watch& self) noexcept {
  const auto& woken = static_cast<waits&>(self);
  woken.loop.post(woken.task);
}

void task_base::forward_cancel(cancel_hook& self) noexcept {
  state_base& awaited = *static_cast<waits&>(self).awaited;
  if (!awaited.done()) awaited.request_cancel();
}

task_record& task_base::record() {
  if (record_ == nullptr) {
    const auto made = counted<task_record>::adopt(new task_record({}, task_state::running));
    for (task_base* task = this; task != nullptr && task->record_ == nullptr; task = task->caller_) {
      task->set_record(*made);
      made->root = task;
    }
  }
  return *record_;
}

void task_base::set_record(task_record& shared) noexcept {
  retain(shared);
  record_ = &shared;
  owns_record_ = true;
}

void task_base::set_outcome(future_state ending) noexcept {
  if (!owns_record_ || record_->root != this) return;
  record_->root = nullptr;
  record_->state = ending == future_state::resolved ? task_state::succeeded : task_state::failed;
}

void task_base::retire() noexcept {
  if (waits_) waits_->loop.remove(*this);
  if (owns_record_) detail::release(*record_);
  if (owns_locals_) let_go(locals_);
}

}  // namespace xf::detail
