#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string_view>

#include <xfuture/core/loop.hpp>

#include "core/internal/blocker.hpp"
#include "core/internal/poller.hpp"
#include "core/internal/timers.hpp"

namespace xf::detail {

/// Something that must be closed before its loop is. The loop runs until each has unlinked itself.
class loop_resource : public list_node<loop_resource> {
 public:
  /// Called once, when no task is left.
  virtual void on_loop_stop() noexcept = 0;

 protected:
  loop_resource() = default;
  ~loop_resource() = default;
};

/// The scheduler behind `xf::loop`. Handles keep its memory alive, but it works only until `stop()`.
/// Its methods are for its own thread, except where they say otherwise.
class loop_core final : private blocker {
 public:
  explicit loop_core(const loop_options& options);

  /// Throws a `state` error that names `operation` if this thread has no loop.
  static loop_core& current(std::string_view operation);
  /// That error.
  static error missing(std::string_view operation) noexcept;

  /// Any thread. False everywhere once the loop has stopped.
  bool is_current() const noexcept { return this_thread.loop == this; }
  xf::driver driver() const noexcept { return driver_; }
  detail::poller& poller() noexcept { return *poller_; }

  /// Queues `item` unless it is queued.
  void schedule(work& item) noexcept {
    if (!item.linked()) ready_.push_back(item);
  }
  /// Queues `item` for the end of this turn, unless it is queued.
  void defer(work& item) noexcept {
    if (!item.linked()) deferred_.push_back(item);
  }
  /// Any thread. Returns false if the loop has stopped, and otherwise `item` is sure to run.
  bool post(work& item) noexcept;
  /// Takes back what was posted, unless it has run.
  void retract(work& item) noexcept;

  timer_heap& timers() noexcept { return timers_; }
  /// The time when this turn began.
  clock::time_point now() const noexcept { return running_ ? now_ : clock::now(); }
  void arm(coarse_timer& timer, clock::duration delay) noexcept {
    const clock::time_point start = now();
    wheel_.arm(timer, delay >= clock::never - start ? clock::never : start + delay);
  }

  void add(loop_resource& resource) noexcept { resources_.push_back(resource); }
  void add(task_base& task) noexcept { tasks_.push_back(task); }
  void remove(task_base& task) noexcept;

  /// Any thread. Counts a function that is about to be posted, or returns false if the loop is stopping.
  bool admit_spawn() noexcept;
  /// Ends that count. Returns whether the function may still run.
  bool take_spawn() noexcept;
  /// Runs `item` when there are no tasks, queued or waiting. Unlink it to take it back.
  void when_drained(work& item) noexcept { drain_waiters_.push_back(item); }

  /// Runs `item` when nothing else is queued, or after some hundred turns if that is never. Unlink it to take it back.
  void when_idle(work& item) noexcept {
    if (!item.linked()) idle_waiters_.push_back(item);
  }

  void stop();

 private:
  friend void retain(loop_core& core) noexcept;
  friend void release(loop_core& core) noexcept;

  void check_may_block() const override;
  void block(const blocked_call& call) override;
  void unblock() noexcept override;

  void turn(clock::time_point deadline);
  clock::duration time_to_wait(clock::time_point deadline) const noexcept;
  bool drained() const noexcept { return tasks_.empty() && queued_spawns_.load(std::memory_order_acquire) == 0; }
  bool has_idle_waiters() const noexcept { return !idle_waiters_.empty() || !older_idle_waiters_.empty(); }
  void serve_idle_waiters() noexcept;
  void cancel_and_join_tasks();
  void cancel_tasks(supervision up_to) noexcept;
  void close_resources();
  bool close_inbox() noexcept;

  use_count handles_;
  xf::driver driver_;
  std::unique_ptr<detail::poller> poller_;
  bool running_ = false;
  clock::time_point now_ = clock::now();

  list<work> ready_;
  list<work> deferred_;
  list<work> drain_waiters_;
  list<work> idle_waiters_;
  list<work> older_idle_waiters_;
  int busy_turns_ = 0;
  list<task_base> tasks_;
  list<loop_resource> resources_;
  std::size_t tasks_holding_up_stop_ = 0;
  timer_heap timers_;

  std::mutex inbox_mutex_;
  list<work> inbox_;
  bool inbox_closed_ = false;
  std::atomic<bool> inbox_filled_{false};
  std::atomic<bool> stopping_{false};
  std::atomic<std::size_t> queued_spawns_{0};

  timer_wheel wheel_{now_};
};

}  // namespace xf::detail
