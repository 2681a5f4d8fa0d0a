#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include <xfuture/core/detail/spawned.hpp>

namespace xf {
namespace detail {
void retain(loop_core& core) noexcept;
void release(loop_core& core) noexcept;
}  // namespace detail

/// How a loop waits for I/O.
enum class driver : std::uint8_t {
  automatic,  ///< what the variable XFUTURE_DRIVER says; without it, io_uring where the kernel allows, or else Asio
  uring,
  asio,
};

struct loop_options {
  xf::driver driver = xf::driver::automatic;
};

struct spawn_options {
  std::string_view name = {};  ///< copied
  task* handle = nullptr;      ///< if set, receives the task's handle before `spawn` returns
};

/// A way to give work to a loop. A copyable handle for any thread, which may outlive the loop.
class loop_handle {
 public:
  explicit loop_handle(detail::counted<detail::loop_core> core) noexcept : core_(std::move(core)) {}
  // Never moved from, so that no handle is ever empty.
  loop_handle(const loop_handle&) noexcept = default;
  loop_handle& operator=(const loop_handle&) noexcept = default;
  ~loop_handle() = default;

  /// Queues `function`, behind those spawned before it, and owns it until the returned future ends. That future gives
  /// what the function returns, or what the future that it returns gives.
  /// Cancelling drops a function that is still queued, and otherwise reaches the future that it returned.
  /// The future ends `closed` if the loop is stopping, and fails with `argument` if `function` is empty.
  template <class F>
  xfuture<detail::eventual_value<F>> spawn(F function, const spawn_options& options = {}) const {
    if (detail::is_empty_callable(function)) {
      return failed<detail::eventual_value<F>>(error(error_kind::argument, "spawn", "the callable is empty"));
    }
    auto* queued = new detail::spawned<F>(std::move(function), options.name);
    auto future = queued->future();
    if (options.handle != nullptr) *options.handle = queued->handle();
    queued->submit(*core_);
    return future;
  }

  /// Resolves when the loop has no task left, and cancels none. Cancelling only ends the wait.
  /// Fails with `state` in a task of that same loop, which would wait for itself.
  xfuture<void> drain() const;

  /// Never `automatic`.
  xf::driver driver() const noexcept;

  friend bool operator==(const loop_handle&, const loop_handle&) = default;

 private:
  friend struct detail::access;

  detail::counted<detail::loop_core> core_;
};

/// The scheduler of the thread that makes it, until it is stopped or destroyed, on that thread.
/// It runs while that thread waits for a future with `get()` or `wait()`.
class loop : public loop_handle {
 public:
  /// Throws a `state` error if the thread has a loop, and an `unsupported` one if the chosen driver is not available.
  explicit loop(const loop_options& options = {});
  /// Stops the loop.
  ~loop();

  loop(const loop&) = delete;
  loop& operator=(const loop&) = delete;

  /// Refuses new tasks, cancels every task, runs until they have ended, and closes what is left. Streams get a second
  /// to send what they have queued. Throws a `state` error on another thread or inside the loop.
  void stop();
};

/// The loop of this thread. Throws a `state` error if there is none.
loop_handle this_loop();

/// `this_loop().spawn(function, options)`.
template <class F>
xfuture<detail::eventual_value<F>> spawn(F function, const spawn_options& options = {}) {
  return this_loop().spawn(std::move(function), options);
}

/// Makes a loop on this thread, runs `function` on it to its end, and stops the loop.
/// Returns the value, or throws the failure.
template <class F>
detail::eventual_value<F> run(F function, const loop_options& options = {}) {
  loop own(options);
  auto outcome = own.spawn(std::move(function), {.name = "main"});
  outcome.wait();
  own.stop();
  return std::move(outcome).get();
}

}  // namespace xf
