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

 protected:
  explicit loop_operation_base(loop_core& loop) noexcept : loop_(loop) {}

  loop_core& loop() const noexcept { return loop_; }

  /// Begins the work, on the loop.
  virtual void start() noexcept = 0;
  /// Someone has asked to cancel after `start`. On the loop.
  virtual void on_cancel() noexcept { cancel(); }
  /// Leaves the loop's lists and timers, just before the report. On the loop, and only after `start`.
  /// The destructor cannot do that, since it may run on a cancelling thread.
  virtual void withdraw() noexcept = 0;

  enum class route : std::uint8_t { at_once, posted, queued };

  void launch(bridge_base& out, route way) noexcept;
  void before_report() noexcept;

 private:
  struct errand : work {
    errand(hook callback, loop_operation_base& self) noexcept : work(callback), operation(self) {}
    loop_operation_base& operation;
  };

  static void run_start(work& item) noexcept;
  static void run_cancel(work& item) noexcept;
  void end(future_state ending, const error* failure) noexcept;

  loop_core& loop_;
  bridge_base* out_ = nullptr;
  errand start_{run_start, *this};
  errand cancel_{run_cancel, *this};
  spin_lock cancel_lock_;
  bool cancel_posted_ = false;
  bool reporting_ = false;
  bool started_ = false;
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
    before_report();
    out_.resolve(std::forward<Args>(args)...);
  }

  bool cancel_requested() const noexcept { return out_.cancel_requested(); }

 protected:
  using loop_operation_base::loop_operation_base;

 private:
  xfuture<T> launch_by(route way) noexcept {
    xfuture<T> future = out_.future();
    loop_operation_base::launch(bridge_access::base_of(out_), way);
    return future;
  }

  bridge<T> out_{this};
};

}  // namespace xf::detail
