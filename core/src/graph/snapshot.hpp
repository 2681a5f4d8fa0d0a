#pragma once

#include <cstddef>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/core/loop.hpp>

namespace xf::detail {

struct seen_task {
  bool has_place() const noexcept { return place.line() != 0; }

  std::string name;
  const task_record* identity = nullptr;  // only to compare with
  std::string_view state;
  std::size_t loop = 0;
  std::source_location place = {};
  std::optional<clock::duration> waited = {};
};

/// A pending future, as one loop saw it.
struct seen_future {
  cancel_ref pin;  // so that its address names it in the snapshots of all loops; null for a task that has not started
  std::optional<seen_task> task = {};
  std::string description = {};
  bool has_operation = false;
  std::vector<cancel_ref> sources = {};
};

/// The tasks of a loop, and all that they wait for.
using snapshot = std::vector<seen_future>;

/// Any thread. `number` is what the tasks give as their loop.
xfuture<snapshot> take_snapshot(const loop_handle& loop, std::size_t number);

}  // namespace xf::detail
