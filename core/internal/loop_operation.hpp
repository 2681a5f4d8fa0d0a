#pragma once

#include <cstdint>
#include <string>

#include <xfuture/core/bridge.hpp>

#include "core/internal/loop_core.hpp"

namespace xf::detail {

/// Whether an operation on its own loop's thread goes through the queue when the running task has used up its budget.
/// With `obey` a later call may overtake it, so that is only for one that shares no object with others.
enum class budget_rule : bool { ignore, obey };

/// The part of `loop_operation` that does not depend on the value's type.
class loop_operation_base : public pooled {
 public:
  loop_operation_base(const loop_operation_base&) = delete;
  loop_operation_base& operator=(const loop_operation_base&) = delete;
  virtual ~loop_operation_base() = default;

  /// What dumps show it as. Any thread, so it may read only what never changes.
  virtual std::string describe() const { return {}; }

  /// The reports that carry no value. Each may delete the operation.
  void fail(const error& failure) noexcept { end(future_state::failed, &failure); }
  void cancel() noexcept { end(future_state::cancelled, nullptr); }
  /// `story` is of the kind `cancelled`, and is what readers get.
  void cancel(const error& story) noexcept { end(future_state::cancelled, &story); }
  void close() noexcept { end(future_state::closed, nullptr); }

  bool cancel_requested() const noexcept { return bridge_.target().cancel_requested(); }

 protected:
  /// Takes over a state that has just been born.
  loop_operation_base(loop_core& loop, state_base* born) noexcept : bridge_(*this, born), loop_(loop) {}

  loop_core& loop() const noexcept { return loop_; }

  /// Begins the work, on the loop.
  virtual void start() noexcept = 0;
  /// Someone has asked to cancel after `start`. On the loop.
  virtual void on_cancel() noexcept { cancel(); }
  /// Leaves the loop's lists and timers, just before the report. On the loop, and only after `start`.
  /// The destructor cannot do that, since it may run on a cancelling thread.
  virtual void withdraw() noexcept = 0;

  enum class route : std::uint8_t { at_once, posted, queued };

  /// Returns the state, with the count of its first future.
  state_base& launch(route way) noexcept;
  template <class T, class... Args>
  void report_value(Args&&... args) noexcept {
    if (begin_report()) bridge_.finish_with_value<T>(std::forward<Args>(args)...);
  }

 private:
  struct progress {
    spin_lock lock;  // against a cancelling thread
    bool launched = false;
    bool started = false;
    bool cancel_posted = false;
    bool leaving = false;
  };

  /// The bridge, and the work that brings first the start and then a cancellation to the loop.
  /// It is a member, so that a derived operation can be `work` or stand in a list of its own.
  struct loop_bridge final : bridge_core, progress, work {
    loop_bridge(loop_operation_base& owner, state_base* born) noexcept;
    ~loop_bridge() override;

    void end_setup() noexcept { attach(on_cancel::stop); }
    std::string describe() const override { return operation.describe(); }
    void stop() override;
    void dispose() noexcept override { delete &operation; }

    loop_operation_base& operation;
  };

  void start_or_cancel_on_loop() noexcept;
  bool begin_report() noexcept;
  void end(future_state ending, const error* failure) noexcept {
    if (begin_report()) bridge_.finish_without_value(ending, failure);
  }

  loop_bridge bridge_;
  loop_core& loop_;
};

/// An operation that any thread may launch and cancel, but that does all its work on one loop and reports from there.
/// A cancel that is on its way is taken back by the report, so it cannot reach a later operation.
/// It must report before the loop stops, as a `loop_resource` or through one. On a stopped loop it ends `closed`.
template <class T>
class loop_operation : public loop_operation_base {
 public:
  /// Call one of these three once, on an operation that was made with `new`.
  /// It starts at once if this is the loop's thread. With `ignore`, the operations that are queued start before it.
  xfuture<T> launch(budget_rule budget = budget_rule::obey) noexcept {
    const bool at_once = loop().is_current() && (budget == budget_rule::ignore || !must_give_way());
    if (at_once && budget == budget_rule::ignore) loop().operations().start_all();
    return launch_by(at_once ? route::at_once : route::posted);
  }
  /// For an operation on an object. It obeys the budget, and still starts before this thread's later calls.
  xfuture<T> launch_in_order() noexcept {
    if (loop().make_way_for_operation()) return launch_by(route::at_once);
    return launch_by(loop().is_current() ? route::queued : route::posted);
  }
  /// It joins the loop's `operation_queue`, whichever thread this is.
  xfuture<T> enqueue() noexcept { return launch_by(route::queued); }

  template <class... Args>
  void resolve(Args&&... args) noexcept {
    report_value<T>(std::forward<Args>(args)...);
  }

 protected:
  explicit loop_operation(loop_core& home) : loop_operation_base(home, new state<T>(future_state::pending)) {}

 private:
  xfuture<T> launch_by(route way) noexcept {
    return access::adopt(&static_cast<state<T>&>(loop_operation_base::launch(way)));
  }
};

}  // namespace xf::detail
