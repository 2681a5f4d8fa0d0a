#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <vector>

#include <xfuture/core/task_group.hpp>

namespace xf::detail {

/// A future that a group tracks. It frees itself when that future ends.
class group_member : public list_node<group_member>, public watch, public pooled {
 public:
  group_member(group_core& owner, any_future tracked) noexcept;
  virtual ~group_member() = default;

  /// The last thing to do to a member that is running, since it may free it.
  void listen() noexcept;

  const counted<group_core> group;
  const any_future future;
  bool has_place = false;

 private:
  /// False if its work never began.
  virtual bool conclude() noexcept { return true; }
  void on_end() noexcept;

  task_locals trace_ = adopt_locals(trace_of(this_thread.locals));  // for the log, if it fails
};

/// A member whose function is given to its loop only when there is a place for it.
class spawned_member final : public group_member {
 public:
  spawned_member(group_core& owner, any_future ending, spawn_entry& entry, xpromise<void> started);

  /// Whoever takes it from the group's queue calls one of these, which may free it.
  void start() noexcept;
  void drop() noexcept { entry_.discard(); }

 private:
  bool conclude() noexcept override;

  spawn_entry& entry_;
  counted<loop_core> loop_;
  xpromise<void> started_;
  token_callback on_cancel_;
};

/// What `xf::task_group` points to. Any thread. No user code runs under its lock.
class group_core : public pooled {
 public:
  explicit group_core(const group_options& options) noexcept : options_(options) {}
  ~group_core();

  bool add(group_member& member) noexcept;
  void enqueue(spawned_member& member) noexcept;
  /// Drops a member that still waits for a place.
  void withdraw(spawned_member& member) noexcept;
  /// Frees a member that has ended, and passes its place on.
  void remove(group_member& member) noexcept;
  void note_failure(const error& failure) noexcept;

  void close() noexcept;
  void cancel() noexcept;
  /// Has a failure that cancels the members cancel `body` too.
  void set_body(const any_future& body) noexcept;

  enum class then : bool { stay_open, close };
  /// Calls the waiter at once if there are no members.
  void when_empty(group_waiter& waiter, then next) noexcept;

  std::size_t size() const noexcept;
  bool cancelled() const noexcept;
  /// Whether there is a failure that nobody has been given.
  bool has_unread_failure() const noexcept;
  /// What a join fails with. Both of these mark the failures as read.
  std::optional<error> summary() noexcept;
  std::vector<error> errors();

 private:
  friend void retain(group_core& core) noexcept;
  friend void release(group_core& core) noexcept;

  void give_place(group_member& member) noexcept;
  bool keep(const error& failure) noexcept;
  std::size_t failures() const noexcept { return first_failure_ ? later_failures_.size() + 1 : 0; }

  use_count handles_;
  const group_options options_;

  mutable std::mutex mutex_;
  list<group_member> running_;  // those that have not been asked to cancel
  list<group_member> queued_;
  list<group_waiter> waiters_;
  std::size_t size_ = 0;
  std::size_t places_taken_ = 0;
  bool closed_ = false;
  bool closes_when_empty_ = false;
  bool cancelled_ = false;
  canceller body_;

  std::optional<error> first_failure_;  // apart from the rest, so that keeping it cannot fail
  std::vector<error> later_failures_;
  std::size_t failures_read_ = 0;
};

}  // namespace xf::detail
