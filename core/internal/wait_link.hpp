#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include <xfuture/core/detail/task_base.hpp>
#include <xfuture/core/function.hpp>

namespace xf::detail {

inline state_base& pinned_state(const cancel_ref& pin) noexcept { return static_cast<state_base&>(*pin.get()); }

/// What a pending future waits for, as seen at one moment.
struct wait_link {
  state_base* source() const noexcept { return sources.empty() ? nullptr : &pinned_state(sources.front()); }

  std::vector<cancel_ref> sources;  // only a combinator has several, and lists those that are pending
  bool bound = false;               // it cannot end before its sources have
  bool has_operation = false;       // a bridge or a combinator will end it, and not a bare promise
  std::string description;
};

/// For each future on a way down, the next.
using wait_route = std::unordered_map<const state_base*, cancel_ref>;

/// The shortest way from `first` to a future below it that `is_goal` accepts, or nothing. Any thread.
wait_route find_route(state_base& first, const unique_function<bool(const state_base&)>& is_goal);

/// What a loop's own thread may see of one of its tasks.
struct task_view {
  static const task_record* record_of(const task_base& task) noexcept { return task.record_; }
  static const task_base* starter_of(const task_base& task) noexcept {
    return task.waits_ ? task.waits_->starter : nullptr;
  }
  /// Null unless it waits for a future.
  static state_base* awaited_by(const task_base& task) noexcept { return task.waits_ ? task.waits_->awaited : nullptr; }
  static clock::time_point waits_since(const task_base& task) noexcept {
    return task.waits_ ? task.waits_->since : clock::time_point();
  }
  static std::source_location place_of(const task_base& task) noexcept {
    return task.waits_ ? task.waits_->where : std::source_location();
  }
};

}  // namespace xf::detail
