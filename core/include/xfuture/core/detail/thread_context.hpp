#pragma once

namespace xf::detail {

class blocker;
class cancel_node;
class loop_core;
class state_base;
class task_base;

/// How many awaits may complete at once before a task has to go through its loop's queue.
inline constexpr int task_budget = 128;

/// All that the library knows about the calling thread. Its address identifies the thread.
struct thread_context {
  loop_core* loop = nullptr;
  blocker* waits_by = nullptr;  // null on a plain thread
  task_base* task = nullptr;
  int budget = task_budget;

  // Work that is put off to the outermost call, so that long chains need no deep stack.
  bool in_listener = false;
  unsigned request_depth = 0;
  unsigned expiry_depth = 0;
  state_base* first_completed = nullptr;
  state_base* last_completed = nullptr;
  state_base* expired = nullptr;
  cancel_node* requested = nullptr;
};

extern constinit thread_local thread_context this_thread;

}  // namespace xf::detail
