#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include <xfuture/core/detail/group_parts.hpp>
#include <xfuture/core/loop.hpp>

namespace xf {

/// What a group does when a member fails or is closed. A cancelled member is no failure.
enum class on_failure : std::uint8_t {
  cancel_rest,  ///< cancels the group; `join` fails with this error, and later ones are logged
  collect,      ///< lets the rest go on and keeps every error; `join` fails with a summary
  log,          ///< lets the rest go on and keeps nothing, as a group that lives for months must
};

struct group_options {
  std::size_t max_running = std::numeric_limits<std::size_t>::max();  ///< how many members `spawn` lets run at once
  xf::on_failure on_failure = xf::on_failure::cancel_rest;
};

/// Tracks futures, so that they can be cancelled and waited for together. A member that has ended leaves nothing behind
/// but its error. A copyable handle for any thread. Dropping it cancels nothing, and logs failures that nobody read.
/// To nest groups, add one's `join()` to the other, or call `with_group` in a member.
class task_group {
 public:
  /// Throws an `argument` error if the limit is zero.
  explicit task_group(const group_options& options = {});
  // Never moved from, so that no handle is ever empty.
  task_group(const task_group&) noexcept = default;
  task_group& operator=(const task_group&) noexcept = default;
  ~task_group() = default;

  /// Tracks work that has already begun. It takes a place even if that goes past the limit.
  /// A closed group returns false and cancels `member`, and `join` still waits for it to end.
  /// Throws an `argument` error if `member` is empty.
  bool add(any_future member) const;

  /// Runs `function` as a task on the caller's loop once it has a place, in the order of the calls, and owns it until
  /// the future that it returns has ended. Resolves once it has been started. Cancelling before that drops it.
  /// Ends `cancelled` if the group is cancelled first, and `closed` if the group was closed or the loop is stopping.
  /// Fails with `state` if the thread has no loop, and with `argument` if `function` is empty.
  /// A function that returns no future runs as a job.
  template <class F>
  xfuture<void> spawn(F function, const spawn_options& options = {}) const {
    if (const auto refusal = detail::spawn_refusal(detail::is_empty_callable(function))) return failed<void>(*refusal);
    auto started = make_promise<void>();
    auto* queued =
        new detail::spawned<detail::member_function<F>, void>({std::move(function), started.promise}, options);
    if (options.handle != nullptr) *options.handle = queued->handle();
    enqueue(*queued, queued->future(), std::move(started.promise));
    return std::move(started.future);
  }

  /// Admits no more members. Those that wait for a place still get one.
  void close() const noexcept;
  /// Closes the group, drops the functions that have not started, and asks every other member to cancel.
  void cancel() const noexcept;

  /// Ends when no member is left, and fails if any has failed so far. It does not close the group.
  /// Cancelling cancels the group and still waits. A member that awaits it waits for itself.
  xfuture<void> join() const;

  /// The members that have not ended, including those that wait for a place.
  std::size_t size() const noexcept;
  /// The failures that the group has kept, oldest first. From then on they count as read.
  std::vector<error> errors() const;

 private:
  friend struct detail::access;

  void enqueue(detail::spawn_entry& entry, any_future ending, xpromise<void> started) const;

  detail::counted<detail::group_core> core_;
};

/// Calls `body(group)` now with a new group, and owns `body` until the end. It never ends before the body and every
/// member have, so members may borrow what outlives this call. Then it closes the group, and ends with the first
/// failure or else as the body did. A body that does not resolve cancels the members, and `on_failure::cancel_rest`
/// also cancels the body. Cancelling reaches the body and the members.
template <class Body>
xfuture<detail::eventual_value<Body, task_group&>> with_group(Body body, const group_options& options = {}) {
  using value = detail::eventual_value<Body, task_group&>;
  if (detail::is_empty_callable(body)) {
    return failed<value>(error(error_kind::argument, "with_group", "the callable is empty"));
  }
  if (options.max_running == 0) return failed<value>(detail::zero_limit());
  return (new detail::group_scope<task_group, Body>(task_group(options), std::move(body)))->start();
}

/// Calls `function` with each element of `range` in order, as tasks on this loop, at most `limit` at a time. The first
/// failure cancels the rest, and so does cancelling; either way it waits for them. It owns `function` and an rvalue
/// range, and borrows an lvalue range until it ends. A reference to an element is valid for the whole of its task.
/// Fails with `state` if the thread has no loop.
template <class Range, class F>
xfuture<void> for_each(Range&& range, std::size_t limit, F function) {
  if (detail::is_empty_callable(function)) {
    return failed<void>(error(error_kind::argument, "for_each", "the callable is empty"));
  }
  if (!has_loop()) return failed<void>(detail::missing_loop("for_each"));
  return with_group(detail::each_element<Range, F>{std::forward<Range>(range), std::move(function)},
                    {.max_running = limit});
}

}  // namespace xf
