#include "core/internal/loop_core.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

namespace xf::detail {
namespace {

// Then I/O is polled, however much work is left.
constexpr int most_work_in_a_turn = 256;
constexpr int busy_turns_before_idle_work = 256;

xf::driver driver_from_environment() {
  const char* const variable = std::getenv("XFUTURE_DRIVER");
  const std::string name = variable != nullptr ? variable : "";
  if (name.empty()) return driver::automatic;
  if (name == "uring") return driver::uring;
  if (name == "asio") return driver::asio;
  throw exception(error_kind::argument, "start a loop", "XFUTURE_DRIVER is \"" + name + "\", not uring or asio");
}

std::unique_ptr<poller> make_poller(xf::driver& choice) {
  if (choice == driver::automatic) choice = driver_from_environment();
  if (choice != driver::asio) {
    try {
      std::unique_ptr<poller> made = make_uring_poller();
      choice = driver::uring;
      return made;
    } catch (const exception&) {
      if (choice == driver::uring) throw;
    }
  }
  choice = driver::asio;
  return make_asio_poller();
}

void run(work& item) noexcept {
  this_thread.budget = task_budget;
  item.run(item);
}

}  // namespace

void retain(loop_core& core) noexcept { core.handles_.add(); }

void release(loop_core& core) noexcept {
  if (core.handles_.drop()) delete &core;
}

loop_core::loop_core(const loop_options& options) : driver_(options.driver) {
  if (this_thread.loop != nullptr) {
    throw exception(error_kind::state, "start a loop", "this thread already has one: use xf::spawn or co_await");
  }
  if (this_thread.task != nullptr || this_thread.in_listener) {
    throw exception(error_kind::state, "start a loop", "a coroutine or a listener cannot run one");
  }
  poller_ = make_poller(driver_);
  this_thread.loop = this;
  this_thread.waits_by = this;
}

loop_core& loop_core::current(std::string_view operation) {
  if (this_thread.loop == nullptr) throw exception(missing(operation));
  return *this_thread.loop;
}

error loop_core::missing(std::string_view operation) noexcept {
  return {error_kind::state, operation,
          "this thread has no loop: use xf::run, make an xf::loop, or spawn on an xf::runtime"};
}

bool loop_core::post(work& item) noexcept {
  if (is_current()) {
    schedule(item);
    return true;
  }
  const std::lock_guard guard(inbox_mutex_);
  if (inbox_closed_) return false;
  inbox_.push_back(item);
  if (!inbox_filled_.exchange(true, std::memory_order_acq_rel)) poller_->wake();
  return true;
}

void loop_core::retract(work& item) noexcept {
  const std::lock_guard guard(inbox_mutex_);
  item.unlink();
}

void loop_core::remove(task_base& task) noexcept {
  task.list_node<task_base>::unlink();
  if (task.holds_up_stop_) --tasks_holding_up_stop_;
}

bool loop_core::admit_spawn() noexcept {
  if (stopping_.load(std::memory_order_acquire)) return false;
  queued_spawns_.fetch_add(1, std::memory_order_acq_rel);
  return true;
}

bool loop_core::take_spawn() noexcept {
  queued_spawns_.fetch_sub(1, std::memory_order_acq_rel);
  return !stopping_.load(std::memory_order_relaxed);
}

void loop_core::check_may_block() const {
  if (this_thread.task != nullptr) refuse_to_block("in a coroutine or a loop's task");
  if (running_) refuse_to_block("in a handler or a callback of a running loop");
}

void loop_core::block(const blocked_call& call) {
  do {
    turn(call.decided() ? now_ : call.deadline);
  } while (!call.decided() && now_ < call.deadline);
  poller_->submit();
}

void loop_core::unblock() noexcept {
  if (!is_current()) poller_->wake();
}

clock::duration loop_core::time_to_wait(clock::time_point deadline) const noexcept {
  if (has_idle_waiters()) return {};
  if (!ready_.empty() || !deferred_.empty() || (!drain_waiters_.empty() && drained())) return {};
  deadline = std::min({deadline, timers_.next_deadline(), wheel_.next_deadline()});
  if (deadline == clock::never) return clock::duration::max();
  const clock::time_point now = clock::now();
  return deadline > now ? deadline - now : clock::duration();
}

void loop_core::turn(clock::time_point deadline) {
  poller_->wait(time_to_wait(deadline));
  now_ = clock::now();
  running_ = true;
  this_thread.budget = task_budget;
  poller_->dispatch();

  if (inbox_filled_.load(std::memory_order_acquire)) {
    const std::lock_guard guard(inbox_mutex_);
    inbox_filled_.store(false, std::memory_order_relaxed);
    ready_.splice(inbox_);
  }
  timers_.fire_due(now_);
  wheel_.fire_due(now_);
  if (!drain_waiters_.empty() && drained()) ready_.splice(drain_waiters_);

  for (int count = 0; count < most_work_in_a_turn && !ready_.empty(); ++count) run(*ready_.pop_front());
  // Twice, so that what a layer such as TLS hands down to its socket goes out in the same turn.
  for (int round = 0; round < 2 && !deferred_.empty(); ++round) {
    list<work> due;
    due.splice(deferred_);
    while (work* item = due.pop_front()) run(*item);
  }
  if (has_idle_waiters()) serve_idle_waiters();
  this_thread.budget = task_budget;
  running_ = false;
}

void loop_core::serve_idle_waiters() noexcept {
  const bool idle = ready_.empty() && deferred_.empty();
  if (!idle && ++busy_turns_ < busy_turns_before_idle_work) return;
  busy_turns_ = 0;
  list<work> due;
  due.splice(older_idle_waiters_);
  (idle ? due : older_idle_waiters_).splice(idle_waiters_);
  while (work* item = due.pop_front()) run(*item);
}

void loop_core::stop() {
  if (poller_ == nullptr) return;
  if (!is_current()) throw exception(error_kind::state, "stop a loop", "only the loop's own thread can");
  if (running_ || this_thread.task != nullptr || this_thread.in_listener) {
    throw exception(error_kind::state, "stop a loop", "it cannot be stopped from inside: return from the task instead");
  }
  stopping_.store(true, std::memory_order_release);
  do {
    cancel_and_join_tasks();
    turn(now_);
    if (tasks_.empty()) close_resources();
  } while (!close_inbox());
  this_thread.loop = nullptr;
  this_thread.waits_by = nullptr;
  poller_.reset();
}

void loop_core::cancel_and_join_tasks() {
  while (!tasks_.empty()) {
    supervision topmost = supervision::direct;
    for (const task_base& task : tasks_) topmost = std::min(topmost, task.own_state().supervision_on(*this));
    cancel_tasks(topmost);
    while (tasks_holding_up_stop_ != 0) turn(clock::never);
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
    task->own_state().request();
  }
  running_ = false;
}

void loop_core::close_resources() {
  list<loop_resource> closing;
  while (!resources_.empty() || !closing.empty()) {
    running_ = true;
    while (loop_resource* resource = resources_.pop_front()) {
      closing.push_back(*resource);
      resource->on_loop_stop();
    }
    running_ = false;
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
