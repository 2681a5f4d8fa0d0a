#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include <xfuture/core/loop.hpp>

namespace xf {
namespace detail {
template <class F>
class step_task;
}

enum class io_events : std::uint8_t { readable, writable, either };

/// "Call me again when this non-blocking descriptor is ready." An error or a hang-up counts as ready.
struct step_wait {
  int descriptor;
  io_events events;
};

/// What a step function answers: a `step_wait`, or else its value. For `void`, `{}` means that it is done.
template <class T>
class step_result {
 public:
  using value_type = T;

  step_result(step_wait wait) noexcept : wait_(wait), waits_(true) {}
  step_result() noexcept
    requires std::is_void_v<T>
  = default;
  template <class Value = detail::stored<T>>
    requires(!std::is_void_v<T> && std::is_convertible_v<Value, T>)
  step_result(Value&& value) : value_(std::forward<Value>(value)) {}

 private:
  template <class F>
  friend class detail::step_task;

  step_wait wait_ = {};
  bool waits_ = false;
  std::optional<detail::stored<T>> value_;
};

namespace detail {

any_future wait_until_ready(step_wait wanted);

template <class F>
using step_value = typename std::invoke_result_t<F&>::value_type;

template <class F>
class step_task final : public chained_task<step_value<F>> {
 public:
  explicit step_task(F& function) : function_(function) {}

  void call() noexcept {
    this->begin();
    try {
      step_result<step_value<F>> answer = function_();
      if (answer.waits_) ready_ = wait_until_ready(answer.wait_);
      this->leave();
      if (answer.waits_) return this->await(ready_);
      if constexpr (std::is_void_v<step_value<F>>) {
        this->out().resolve();
      } else {
        this->out().resolve(std::move(*answer.value_));
      }
    } catch (...) {
      this->leave();
      const error failure = current_error();
      confirms_cancel(this->own_state(), failure) ? this->out().cancel() : this->out().fail(failure);
    }
  }

 private:
  void step() noexcept override {
    if (this->out().cancel_requested()) return static_cast<void>(this->out().cancel());
    if (ready_.state() == future_state::resolved) return call();
    this->out().fail(access::state_of(ready_)->read_error());
  }

  F& function_;
  any_future ready_;
};

}  // namespace detail

/// Plugs in a library that does its own non-blocking I/O, such as libpq. It spawns a task on this thread's loop that
/// calls `function`, which returns a `step_result`, and calls it again each time that its descriptor is ready. It never
/// polls. Functions that become ready together run in the order that they began to wait. The descriptor stays the
/// function's, which may close it in any call. Cancelling destroys the function without another call.
template <class F>
xfuture<detail::step_value<F>> spawn_steps(F function, const spawn_options& options = {}) {
  if (detail::is_empty_callable(function)) {
    return failed<detail::step_value<F>>(error(error_kind::argument, "spawn_steps", "the callable is empty"));
  }
  return spawn(
      [kept = std::move(function)]() mutable {
        auto* stepper = new detail::step_task<F>(kept);
        xfuture<detail::step_value<F>> future = stepper->future();
        stepper->call();
        return future;
      },
      options);
}

}  // namespace xf
