#pragma once

#include <type_traits>
#include <utility>

#include <xfuture/core/detail/bridge_base.hpp>
#include <xfuture/core/promise.hpp>

namespace xf {

/// Joins a callback-style operation to a future. Make it a member of the operation, and make the operation with `new`.
/// Prefer it to `from_callback` for an operation that has state of its own, or that should have a name in dumps.
///
/// One thread sets it up: it takes `future()`, starts the operation, gives `on_cancel` a hook, and calls `ready()`.
/// The operation reports once, from any thread and at any time after it has started. When both have happened and the
/// hook is not running, the bridge unregisters the hook, deletes the operation, and only then ends the future. So
/// whoever sees the future end knows that nothing is left of the operation.
///
///     struct lookup_operation {
///       xf::bridge<std::string> out{this};
///     };
///     auto* operation = new lookup_operation;
///     xf::xfuture<std::string> future = operation->out.future();
///     int id = legacy_lookup(key, [operation](const char* value) {
///       value ? operation->out.resolve(value) : operation->out.cancel();
///     });
///     operation->out.on_cancel([id] { legacy_abort(id); });
///     operation->out.ready();
///
/// `ready`, `abandon` and every report may delete the operation: touch none of it afterwards. Its destructor runs on
/// whichever of the three threads came last. Deleting an operation that never started closes its future.
///
/// If the operation has a public `std::string describe() const`, dumps and stall reports show what it returns. They
/// call it on any thread while the operation is pending, so it may read only what never changes, and may not use the
/// future.
template <class T>
class bridge {
 public:
  /// Makes its own future.
  template <class Operation>
  explicit bridge(Operation* operation) : bridge(operation, make_promise<T>()) {}

  /// Writes through a copy of the caller's promise, whose other copies may still win.
  /// Throws an `argument` error if the promise is empty.
  template <class Operation>
  bridge(Operation* operation, xpromise<T> promise)
      : bridge(operation, promise_and_future<T>{std::move(promise), {}}) {}

  /// Hands over the future that the bridge made. It is empty the second time, and with a borrowed promise.
  xfuture<T> future() noexcept { return std::move(future_); }

  /// Whether someone has asked to cancel the future.
  bool cancel_requested() const noexcept { return base_.target().cancel_requested(); }

  /// Sets what stops the operation, which then still has to report. The hook runs at most once, on the cancelling
  /// thread, never before `ready()` and never after a report. What it throws is logged.
  /// Throws an `argument` error if it is empty, and a `state` error after set-up.
  void on_cancel(unique_function<void()> hook) { base_.set_hook(std::move(hook)); }

  /// Ends set-up. A second end of set-up throws a `state` error.
  void ready() { base_.end_setup(nullptr); }
  /// Ends a set-up that went wrong after the operation had started. The hook, if there is one, runs to stop it.
  /// Whatever the operation reports is disposed of, and then the future fails with `why`.
  void abandon(const error& why) { base_.end_setup(&why); }

  /// The operation's report. Each returns false, and does nothing, if the operation has already reported.
  /// If making the value throws, the future fails with that exception.
  template <class... Args>
    requires std::is_constructible_v<detail::stored<T>, Args...>
  bool resolve(Args&&... args) noexcept {
    return base_.resolve<T>(std::forward<Args>(args)...);
  }
  bool fail(const error& failure) noexcept { return base_.report(future_state::failed, &failure); }
  bool cancel() noexcept { return base_.report(future_state::cancelled); }
  bool close() noexcept { return base_.report(future_state::closed); }

 private:
  friend struct detail::bridge_access;

  template <class Operation>
  bridge(Operation* operation, promise_and_future<T>&& ends)
      : future_(std::move(ends.future)),
        base_(adopt(ends.promise), operation, detail::bridge_base::type_of<Operation>) {}

  static detail::state_base* adopt(xpromise<T>& promise) {
    if (!promise.valid()) throw exception(error_kind::argument, "bridge", "the promise is empty");
    return std::exchange(promise.state_, nullptr);
  }

  xfuture<T> future_;
  detail::bridge_base base_;
};

namespace detail {

struct bridge_access {
  template <class T>
  static bridge_base& base_of(bridge<T>& typed) noexcept {
    return typed.base_;
  }
};

}  // namespace detail

}  // namespace xf
