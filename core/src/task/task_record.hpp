#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include <xfuture/core/task.hpp>

namespace xf::detail {

class parking;

/// What `xf::task` points to.
struct task_record : pooled {
  task_record(std::string_view task_name, task_state initial) : name(task_name), state(initial) {}

  use_count handles;
  const std::string name;
  std::atomic<task_state> state;
  const task_base* root = nullptr;  // the coroutine whose end is the task's, if it was not spawned

  std::mutex park_mutex;
  list<parking> parked;
  bool unparked = false;
};

}  // namespace xf::detail
