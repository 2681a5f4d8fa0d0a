#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <xfuture/core/detail/task_base.hpp>
#include <xfuture/core/future.hpp>

namespace xf {

enum class task_state : std::uint8_t {
  queued,
  running,    ///< also while it waits
  succeeded,  ///< its future resolved
  failed,     ///< its future ended in any other way
};

/// Names a spawned function together with the coroutines that it calls. A copyable handle for any thread, which keeps
/// neither the task nor its value alive. A default one is empty, and reads as `failed`.
class task {
 public:
  task() noexcept = default;
  explicit task(detail::counted<detail::task_record> record) noexcept : record_(std::move(record)) {}

  /// Valid while this handle is. Empty unless `spawn` was given one.
  std::string_view name() const noexcept;
  task_state state() const noexcept;
  /// Ends the task's `park()`. If it is not parked, its next `park()` ends at once, whatever it awaits in between.
  void unpark() const noexcept;

  friend bool operator==(const task&, const task&) = default;

 private:
  detail::counted<detail::task_record> record_;
};

struct spawn_options {
  std::string_view name = {};  ///< copied
  task* handle = nullptr;      ///< if set, receives the task's handle before `spawn` returns
  std::size_t stack_size = 0;  ///< for a job, from 16 KiB to 1 GiB; zero takes the loop's
};

/// The task that is running on this thread. Outside a task, each of these throws a `state` error.
namespace this_task {

task handle();
std::string name();
/// Requested when the running coroutine or job is asked to cancel.
xf::token token();
/// Resolves when someone calls `unpark()` on the task. Cancelling ends it at once and loses no wake-up.
/// It ends `closed` when the task has ended and no handle of it is left.
xfuture<void> park();

}  // namespace this_task

/// Ends the running task as `cancelled`, by throwing the exception that does so.
[[noreturn]] void confirm_cancel();

}  // namespace xf
