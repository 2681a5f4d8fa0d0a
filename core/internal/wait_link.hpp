#pragma once

#include <string>
#include <vector>

#include <xfuture/core/detail/task_base.hpp>

namespace xf::detail {

/// What a pending future waits for, as seen at one moment.
struct wait_link {
  state_base* source() const noexcept { return static_cast<state_base*>(pinned_source.get()); }

  cancel_ref pinned_source;         // of a combinator's, the likeliest to lead to a task
  std::vector<cancel_ref> sources;  // all that are pending, if it is a combinator
  bool bound = false;               // it cannot end before its source has
  bool has_operation = false;       // a bridge or a combinator will end it, and not a bare promise
  std::string description;
};

/// What a loop's own thread may see of one of its tasks.
struct task_view {
  static const task_record* record_of(const task_base& task) noexcept { return task.record_; }
  static const task_base* starter_of(const task_base& task) noexcept { return task.starter_; }
  static const task_base* caller_of(const task_base& task) noexcept { return task.caller_; }
  /// Null unless it waits for a future.
  static state_base* awaited_by(const task_base& task) noexcept { return task.awaited_; }
  static bool has_waited(const task_base& task) noexcept { return task.loop_ != nullptr; }
  static clock::time_point waits_since(const task_base& task) noexcept { return task.waits_since_; }
  static std::source_location place_of(const task_base& task) noexcept { return task.where_; }
};

}  // namespace xf::detail
