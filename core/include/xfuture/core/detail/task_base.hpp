#pragma once

#include <optional>
#include <source_location>
#include <utility>

#include <xfuture/core/detail/counted.hpp>
#include <xfuture/core/detail/state.hpp>
#include <xfuture/core/detail/thread_context.hpp>
#include <xfuture/core/detail/work.hpp>
#include <xfuture/core/task_local.hpp>

namespace xf::detail {

struct task_record;
void retain(task_record& record) noexcept;
void release(task_record& record) noexcept;

/// Whether a request to cancel a waiter goes on to the future that it waits for.
enum class cancellation : bool { shield, forward };

/// Code that waits for futures and is resumed by its loop: a coroutine, or one of the library's own operations.
/// It joins the loop only when it first has to wait, and the loop does not stop before it is destroyed, on that loop.
class task_base : public work, public list_node<task_base> {
 public:
  /// `own` is the state of the task's future. The loop calls `resume` after each wait.
  task_base(state_base& own, work::hook resume) noexcept : work(resume), own_(own) {}
  ~task_base() {
    if (has_ties()) retire();
  }

  /// Whether it has ever waited, was spawned, or has an identity of its own.
  bool has_ties() const noexcept { return owns_locals_ || owns_record_; }

  state_base& own_state() const noexcept { return own_; }

  /// Becomes the running task for the first time, as a part of whichever task calls it.
  void begin() noexcept {
    enter();
    if (caller_ != nullptr && record_ == nullptr) record_ = caller_->record_;
  }
  void enter() noexcept {
    caller_ = std::exchange(this_thread.task, this);
    if (owns_locals_) std::swap(locals_, this_thread.locals);
  }
  void leave() noexcept {
    this_thread.task = caller_;
    if (owns_locals_) std::swap(locals_, this_thread.locals);
  }

  /// It is going to outlast the code that made it, whose task-local values it has only borrowed so far.
  void keep_locals() noexcept {
    if (!std::exchange(owns_locals_, true)) share(locals_);
  }
  /// Its task-local values, for a step that calls users' code without being entered.
  task_locals locals() const noexcept { return adopt_locals(share(locals_)); }
  /// To end its future in, so that the log can name the request of a failure that nobody reads.
  local_scope scope_for_ending(future_state ending) const noexcept {
    return adopt_locals(ending == future_state::failed ? trace_of(locals_) : nullptr).enter();
  }

  /// Has the loop resume this task once `awaited` has ended, even if it already has. The caller keeps `awaited` alive.
  /// Throws a `state` error if the thread has no loop.
  void wait_for(state_base& awaited, cancellation policy, std::source_location where = {});
  /// Has the loop resume this task after what is already queued.
  void wait_for_turn(std::source_location where);
  /// The first thing to call when resumed.
  void end_wait() noexcept;
  /// Whether a stopping loop has ended the last wait because it never would have. Asking clears it.
  bool take_broken_wait() noexcept { return std::exchange(wait_broken_, false); }

  /// The identity that it shares with its callers, which is made on first use. Only while it runs.
  task_record& record();
  void set_record(task_record& shared) noexcept;
  /// Shows in the record how the task ended, if this is the outermost coroutine of a task that was not spawned.
  void set_outcome(future_state ending) noexcept;

 private:
  friend class loop_core;
  friend struct task_view;

  /// What a task needs only from its first wait on, so that a call that never waits does not pay for setting it up.
  struct waits : watch, cancel_hook {
    waits(task_base& waiter, loop_core& home) noexcept;

    task_base& task;
    loop_core& loop;
    const task_base* const starter;  // only to compare with, since it may be gone
    state_base* awaited = nullptr;
    std::source_location where;
    clock::time_point since;
  };

  static void wake(watch& self) noexcept;
  static void forward_cancel(cancel_hook& self) noexcept;
  waits& begin_wait(std::source_location where);
  void break_wait() noexcept;
  void retire() noexcept;

  state_base& own_;
  task_base* caller_ = nullptr;
  task_record* record_ = nullptr;             // borrowed from the caller until the first wait
  local_table* locals_ = this_thread.locals;  // while it is entered, those of the code around it
  std::optional<waits> waits_;
  bool wait_broken_ = false;
  bool owns_locals_ = false;
  bool owns_record_ = false;
  bool holds_up_stop_ = false;
};

/// What a broken wait throws.
error broken_wait_error() noexcept;

/// Whether an error that leaves a task confirms its cancellation.
inline bool confirms_cancel(const state_base& own, const error& escaped) noexcept {
  return escaped.kind() == error_kind::cancelled && own.cancel_requested();
}

}  // namespace xf::detail
