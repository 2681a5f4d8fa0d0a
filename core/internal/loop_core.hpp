#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include <xfuture/core/detail/loop_host.hpp>
#include <xfuture/core/loop.hpp>

#include "core/internal/blocker.hpp"
#include "core/internal/operation_queue.hpp"
#include "core/internal/poller.hpp"
#include "core/internal/timers.hpp"

namespace xf::detail {

/// Something that must be closed before its loop is. The loop runs until each has unlinked itself.
class loop_resource : public list_node<loop_resource> {
 public:
  /// Called once, when no task is left.
  virtual void on_loop_stop() noexcept = 0;
  /// Whether anything but this loop's own work and timers can make it act.
  virtual bool reaches_outside() const noexcept { return true; }

  /// A layer runs on users' tasks and streams, which it cannot keep from being stopped. So a stopping loop first lets
  /// it send what it has, and then closes it before anything that is older.
  enum class layer_state : std::uint8_t { no_layer, idle, sending };
  virtual layer_state as_layer() const noexcept { return layer_state::no_layer; }

 protected:
  loop_resource() = default;
  ~loop_resource() = default;
};

/// Where a loop dials and listens. The net module defines it.
class network;

/// What only special loops have.
struct loop_traits {
  counted<loop_host> host;
  bool has_virtual_time = false;
  bool is_strict = false;
};

/// The scheduler behind `xf::loop`. Handles keep its memory alive, but it works only until `stop()`.
/// Its methods are for its own thread, except where they say otherwise.
class loop_core final : private blocker {
 public:
  explicit loop_core(const loop_options& options, const loop_traits& traits = {});

  /// Throws a `state` error that names `operation` if this thread has no loop.
  static loop_core& current(std::string_view operation);
  /// That error.
  static error missing(std::string_view operation) noexcept;

  /// Any thread. False everywhere once the loop has stopped.
  bool is_current() const noexcept { return this_thread.loop == this; }
  /// Any thread. Whether `stop()` has begun.
  bool is_stopping() const noexcept { return stopping_.load(std::memory_order_acquire); }
  xf::driver driver() const noexcept { return options_.driver; }
  const loop_options& options() const noexcept { return options_; }
  detail::poller& poller() noexcept { return *poller_; }

  /// Queues `item` unless it is queued.
  void schedule(work& item) noexcept {
    if (!item.linked()) ready_.push_back(item);
    alert_host();
  }
  /// Queues `item` for the end of this turn, unless it is queued.
  void defer(work& item) noexcept {
    if (!item.linked()) deferred_.push_back(item);
    alert_host();
  }
  /// Any thread. Returns false if the loop has stopped, and otherwise `item` is sure to run.
  bool post(work& item) noexcept;
  /// Takes back what was posted, unless it has run.
  void retract(work& item) noexcept;

  /// Any thread.
  operation_queue& operations() noexcept { return operations_; }
  /// Any thread. Whether an operation that is called now may take effect at once. If so, all earlier ones have.
  bool make_way_for_operation() noexcept {
    if (!is_current() || must_give_way()) return false;
    operations_.start_all();
    return true;
  }

  timer_heap& timers() noexcept {
    alert_host();
    return timers_;
  }
  /// The time when this turn began.
  clock::time_point now() const noexcept { return running_ ? now_ : clock::now(); }
  void arm(coarse_timer& timer, clock::duration delay) noexcept {
    const clock::time_point start = now();
    wheel_.arm(timer, delay >= clock::never - start ? clock::never : start + delay);
    alert_host();
  }

  void add(loop_resource& resource) noexcept {
    resources_.push_back(resource);
    alert_host();
  }
  void add(task_base& task) noexcept {
    tasks_.push_back(task);
    alert_host();
  }
  void remove(task_base& task) noexcept;

  /// Any thread. Counts a function that is about to be posted, or returns false if the loop is stopping.
  bool admit_spawn() noexcept;
  /// Ends that count. Returns whether the function may still run.
  bool take_spawn() noexcept;
  /// Runs `item` when there are no tasks, queued or waiting. Unlink it to take it back.
  void when_drained(work& item) noexcept {
    drain_waiters_.push_back(item);
    alert_host();
  }

  /// Runs `item` when nothing else is queued, or after some hundred turns if that is never. Unlink it to take it back.
  void when_idle(work& item) noexcept {
    if (!item.linked()) idle_waiters_.push_back(item);
    alert_host();
  }

  void note_task_ran() noexcept { task_ran_ = true; }
  /// The tasks that wait or are queued to go on.
  list<task_base>& tasks() noexcept { return tasks_; }
  /// The spawned functions that have not started.
  std::vector<task> queued_spawns();

  /// Runs one queued task and returns true, or else waits until `deadline` at most.
  bool step(clock::time_point deadline);
  /// Throws a `state` error that names `operation` unless the calling code may run the loop.
  void check_may_drive(std::string_view operation) const;
  /// Whether work is queued, or a timer, a descriptor or a pool could bring some.
  bool expects_work(bool counts_background = false) noexcept;
  /// How long ago the loop last looked for I/O, if this is not one of its turns.
  clock::duration time_since_poll() const noexcept { return now() - now_; }
  bool has_queued_work() const noexcept { return time_to_wait(clock::never) == clock::duration::zero(); }
  void stop();

  std::size_t running_jobs = 0;
  detail::network* network = nullptr;  ///< null for the system's

 private:
  friend class outside_work;
  friend host_plan take_hosted_turn(loop_core& core);
  friend void retain(loop_core& core) noexcept;
  friend void release(loop_core& core) noexcept;

  void check_may_block() const override;
  void block(const blocked_call& call) override;
  void unblock() noexcept override;

  void alert_host() noexcept {
    if (std::exchange(host_sleeps_, false)) host_->request_turn();
  }
  void wake() noexcept;

  /// Returns whether it waited out all of `patience`, which is real time, with nothing to do.
  bool turn(clock::time_point deadline, clock::duration patience = clock::duration::max());
  bool poll(clock::time_point deadline, clock::duration patience);
  void collect_inbox() noexcept;
  void finish_turn() noexcept;
  /// Whether nothing in this process or outside it can give the loop any work.
  bool is_cut_off() noexcept;
  void refuse_if_stalled(state_base& awaited);
  void break_a_stalled_wait();
  clock::duration time_to_wait(clock::time_point deadline) const noexcept;
  bool drained() const noexcept { return tasks_.empty() && queued_spawns_.load(std::memory_order_acquire) == 0; }
  bool has_idle_waiters() const noexcept { return !idle_waiters_.empty() || !older_idle_waiters_.empty(); }
  void serve_idle_waiters() noexcept;
  void cancel_and_join_tasks();
  void cancel_tasks(supervision up_to) noexcept;
  void end_host_operations() noexcept;
  void let_layers_send();
  bool wait_for_layers();
  void close_layers(list<loop_resource>& closing);
  void tell_of_stop(list<loop_resource>& resources, list<loop_resource>& closing) noexcept;
  void close_resources();
  bool close_inbox() noexcept;

  use_count handles_;
  loop_options options_;
  const counted<loop_host> host_;
  std::unique_ptr<detail::poller> poller_;
  bool running_ = false;
  bool host_sleeps_ = false;
  bool task_ran_ = false;
  unsigned steps_ = 0;
  const blocked_call* driving_call_ = nullptr;
  clock::time_point now_;  // on a test loop, the virtual time itself

  list<work> ready_;
  list<work> deferred_;
  list<work> drain_waiters_;
  list<work> idle_waiters_;
  list<work> older_idle_waiters_;
  int busy_turns_ = 0;
  list<task_base> tasks_;
  list<loop_resource> resources_;
  std::size_t tasks_holding_up_stop_ = 0;
  clock::time_point layers_deadline_ = clock::never;
  timer_heap timers_;

  std::mutex inbox_mutex_;
  list<work> inbox_;
  bool inbox_closed_ = false;
  std::atomic<bool> inbox_filled_{false};
  std::atomic<bool> stopping_{false};
  std::atomic<std::size_t> queued_spawns_{0};
  std::atomic<std::size_t> outside_work_{0};

  operation_queue operations_{*this};
  timer_wheel wheel_{now_};
};

/// Tells this thread's loop, if it has one, that another thread is working for it: virtual time then stands still, and
/// `step()` goes on waiting. Destroy it, on any thread, after the result has been published.
class outside_work {
 public:
  outside_work() noexcept;
  outside_work(outside_work&&) noexcept = default;
  outside_work& operator=(outside_work&& other) noexcept {
    std::swap(loop_, other.loop_);
    return *this;
  }
  ~outside_work();

 private:
  counted<loop_core> loop_;
};

}  // namespace xf::detail
