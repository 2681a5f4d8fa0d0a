#pragma once

#include <atomic>
#include <string>

#include <xfuture/core/task.hpp>

#include "core/internal/monitor.hpp"

namespace xf::detail {

/// What `xf::task` points to.
struct task_record final : monitor {
  task_record(std::string_view task_name, task_state initial) : name(task_name), state(initial) {}

  /// Any thread. A wake-up ends one wait, or is kept for the next.
  xfuture<void> park();
  void unpark() noexcept;

  const std::string name;
  std::atomic<task_state> state;
  const task_base* root = nullptr;  // the coroutine whose end is the task's, if it was not spawned

 private:
  void serve() noexcept override;
  void on_last_handle() noexcept override { complete_all(parked_, future_state::closed); }

  wait_queue<bridged_waiter<void>> parked_;
  bool unparked_ = false;
};

}  // namespace xf::detail
