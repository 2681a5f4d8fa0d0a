#include <algorithm>

#include "core/internal/loop_core.hpp"
#include "core/src/loop/stall.hpp"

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

void loop_core::stop() {
  if (poller_ == nullptr) return;
  check_may_drive("stop a loop");
  host_sleeps_ = false;
  stopping_.store(true, std::memory_order_release);
  do {
    cancel_and_join_tasks();
    end_host_operations();
    turn(now_);
    if (tasks_.empty()) close_resources();
  } while (!close_inbox());
  this_thread.loop = nullptr;
  this_thread.waits_by = nullptr;
  this_thread.virtual_time = nullptr;
  this_thread.budget = this_thread.full_budget = task_budget;
  poller_.reset();
}

void loop_core::cancel_and_join_tasks() {
  while (!tasks_.empty()) {
    supervision topmost = supervision::direct;
    for (const task_base& task : tasks_) topmost = std::min(topmost, task.own_state().supervision_on(*this));
    cancel_tasks(topmost);
    for (stall_backoff patience; tasks_holding_up_stop_ != 0;) {
      end_host_operations();
      if (patience.note(turn(clock::never, patience.time()))) break_a_stalled_wait();
    }
  }
}

void loop_core::cancel_tasks(supervision up_to) noexcept {
  running_ = true;
  list<task_base> unvisited;
  unvisited.splice(tasks_);
  while (task_base* task = unvisited.pop_front()) {
    tasks_.push_back(*task);
    if (task->own_state().supervision_on(*this) > up_to) continue;
    if (!std::exchange(task->holds_up_stop_, true)) ++tasks_holding_up_stop_;
    task->own_state().request_cancel();
  }
  running_ = false;
}

void loop_core::end_host_operations() noexcept {
  if (!host_) return;
  running_ = true;
  host_->end_operations();
  running_ = false;
}

void loop_core::close_resources() {
  operations_.start_all();
  list<loop_resource> closing;
  while (!resources_.empty() || !closing.empty()) {
    running_ = true;
    while (loop_resource* resource = resources_.pop_front()) {
      closing.push_back(*resource);
      resource->on_loop_stop();
    }
    running_ = false;
    end_host_operations();
    if (!closing.empty()) turn(clock::never);
  }
}

bool loop_core::close_inbox() noexcept {
  const std::lock_guard guard(inbox_mutex_);
  inbox_closed_ = inbox_.empty() && ready_.empty() && deferred_.empty() && tasks_.empty() && resources_.empty() &&
                  drain_waiters_.empty();
  return inbox_closed_;
}

}  // namespace xf::detail
