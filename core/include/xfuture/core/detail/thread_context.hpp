#pragma once

#include <xfuture/core/clock.hpp>

namespace xf::detail {

class cancel_node;
struct local_table;
class loop_core;
class state_base;
class task_base;
class wait_strategy;

/// How many futures a task may read without waiting, before it has to go through its loop's queue.
inline constexpr int task_budget = 128;

/// An open `xf::no_suspend`.
struct no_suspend_scope {
  const task_base* task;
  const no_suspend_scope* outer;
};

/// All that the library knows about the calling thread. Its address identifies the thread.
struct thread_context {
  loop_core* loop = nullptr;
  wait_strategy* waits_by = nullptr;  // null on a plain thread
  task_base* task = nullptr;
  local_table* locals = nullptr;
  const no_suspend_scope* no_suspend = nullptr;
  const clock::time_point* virtual_time = nullptr;
  int budget = task_budget;
  int full_budget = task_budget;  // zero on a strict test loop, where nothing finishes at once

  void refill_budget() noexcept { budget = full_budget; }
  bool may_suspend() const noexcept { return no_suspend == nullptr || no_suspend->task != task; }

  // Work that is put off to the outermost call, so that long chains need no deep stack.
  bool in_listener = false;
  unsigned cancel_depth = 0;
  unsigned expiry_depth = 0;
  state_base* first_completed = nullptr;
  state_base* last_completed = nullptr;
  state_base* expired = nullptr;
  cancel_node* cancelled = nullptr;
};

extern constinit thread_local thread_context this_thread;

}  // namespace xf::detail
