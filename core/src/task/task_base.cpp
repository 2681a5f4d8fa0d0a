#include <xfuture/core/detail/task_base.hpp>

#include <xfuture/core/coroutine.hpp>

#include "core/internal/loop_core.hpp"
#include "core/src/task/task_record.hpp"

namespace xf::detail {

void task_base::wait_for(state_base& awaited, requests policy) {
  if (loop_ == nullptr) {
    loop_ = &loop_core::current("await a pending future");
    loop_->add(*this);
    if (record_ != nullptr && !owns_record_) set_record(*record_);
  }
  awaited.set_supervisor(loop_);
  if (policy == requests::pass_on) {
    awaited_ = &awaited;
    own_.add_hook(*this);
  }
  if (awaited.add_watch(*this) != watch_status::pending) loop_->schedule(*this);
}

void task_base::end_wait() noexcept {
  if (awaited_ == nullptr) return;
  own_.remove_hook(*this);
  awaited_ = nullptr;
}

void task_base::wake(watch& self) noexcept {
  auto& task = static_cast<task_base&>(self);
  task.loop_->post(task);
}

void task_base::pass_request_on(cancel_hook& self) noexcept {
  state_base& awaited = *static_cast<task_base&>(self).awaited_;
  if (!awaited.done()) awaited.request();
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
  if (loop_ != nullptr) loop_->remove(*this);
  if (owns_record_) detail::release(*record_);
}

void coroutine_base::unhandled_exception() noexcept {
  const error escaped = current_error();
  const bool confirmed = confirms_cancel(own_state(), escaped);
  if (!confirmed) own_state().store_error(escaped);
  ending_ = confirmed ? future_state::cancelled : future_state::failed;
}

bool coroutine_base::suspend_on(const any_future& awaited) {
  if (!awaited.valid()) return false;
  if (this_thread.loop == nullptr && awaited.done()) {
    this_thread.budget = task_budget;
    return false;
  }
  wait_for(*access::state_of(awaited), requests::pass_on);
  has_waited_ = true;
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
  const bool handed_out = has_waited_;
  set_outcome(ending);
  leave();
  frame_.destroy();
  if (handed_out) {
    own.publish(ending);
    own.release(state_base::one_keeper);
  } else {
    own.publish_unseen(ending);
  }
}

}  // namespace xf::detail
