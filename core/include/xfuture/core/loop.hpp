#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include <xfuture/core/detail/spawned.hpp>

namespace xf {
namespace detail {
void retain(loop_core& core) noexcept;
void release(loop_core& core) noexcept;

class loop_host;
void retain(loop_host& host) noexcept;
void release(loop_host& host) noexcept;
/// <xfuture/asio.hpp> specialises it.
template <class Context>
struct host_traits {};
}  // namespace detail

/// How a loop waits for I/O.
/// The variable XFUTURE_DRIVER may be `uring` or `asio`. Before Linux 6.15, the time that a loop sleeps on io_uring may
/// show as iowait, although the processor is free.
enum class driver : std::uint8_t {
  automatic,  ///< what the variable XFUTURE_DRIVER says; without it, io_uring where the kernel allows, or else Asio
  uring,
  asio,
};

struct loop_options {
  xf::driver driver = xf::driver::automatic;
  std::size_t stack_size = std::size_t{256} * 1024;  ///< of each job, unless it is given its own
  std::size_t max_jobs = 1'000'000;                  ///< at once; one more fails with `memory`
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
  /// what the function returns, or what the future that it returns gives. One that returns no future runs as a job.
  /// Cancelling drops a function that is still queued, and otherwise reaches the future that it returned.
  /// The future ends `closed` if the loop is stopping, and fails with `argument` if `function` is empty.
  template <class F>
  xfuture<detail::eventual_value<F>> spawn(F function, const spawn_options& options = {}) const {
    if (detail::is_empty_callable(function)) {
      return failed<detail::eventual_value<F>>(error(error_kind::argument, "spawn", "the callable is empty"));
    }
    auto* queued = new detail::spawned<F>(std::move(function), options);
    auto future = queued->future();
    if (options.handle != nullptr) *options.handle = queued->handle();
    queued->submit(*core_);
    return future;
  }

  /// Makes a loop an `xf::executor`. Queues `work` as `spawn` does, and drops it if the loop stops first.
  /// It may not block, and what it throws is logged.
  void execute(unique_function<void()> work) const;

  /// Resolves when the loop has no task left, and cancels none. Cancelling only ends the wait.
  /// Fails with `state` in a task of that same loop, which would wait for itself.
  xfuture<void> drain() const;

  /// Whether it is the loop of the calling thread. False everywhere once it has stopped.
  bool is_current() const noexcept { return core_.get() == detail::this_thread.loop; }

  /// Never `automatic`.
  xf::driver driver() const noexcept;

  friend bool operator==(const loop_handle&, const loop_handle&) = default;

 private:
  friend struct detail::access;

  detail::counted<detail::loop_core> core_;
};

/// The scheduler of the thread that makes it, until it is stopped or destroyed, on that thread.
/// It runs while that thread waits for a future with `get()` or `wait()`.
///
/// If that future can never end, the wait throws a `state` error that names the tasks. It always notices a future that
/// leads into a ring of tasks which await each other. Any other stall, such as a promise that nothing completes or a
/// ring behind `gather`, is found only if the loop has no timer, descriptor or pool work and the process has no other
/// thread. The idle threads of `xf::blocking` must thus have ended, and under ThreadSanitizer, which has a thread of
/// its own, such a stall is never found. A loop looks after 50 ms with nothing to do, and then ever more rarely. A wait
/// with a deadline or a token is never checked, and neither are the loops of a runtime.
class loop : public loop_handle {
 public:
  /// Throws a `state` error if the thread has a loop, and an `unsupported` one if the chosen driver is not available.
  explicit loop(const loop_options& options = {});
  /// With <xfuture/asio.hpp>: a loop that lives on an `asio::io_context`, which must outlive it and be run by this
  /// thread alone. Waiting never drives it. The context's `run()` goes on while the loop has tasks or open streams.
  /// The loop's timers keep it going too. A client's pooled connections and the threads of `xf::blocking` do not,
  /// though the loop looks after those connections for as long as the context runs. Its sockets wait on the context's
  /// own reactor, and not on io_uring.
  /// The loop never runs the context, so `step()` throws a `state` error. For the same reason, `stop()` cancels the
  /// context's operations that tasks wait for, and ends their futures without waiting.
  template <class Context>
    requires requires(Context& context) { detail::host_traits<Context>::make(context); }
  explicit loop(Context& context, const loop_options& options = {})
      : loop(detail::host_traits<Context>::make(context), options) {}
  /// Stops the loop.
  ~loop();

  loop(const loop&) = delete;
  loop& operator=(const loop&) = delete;

  /// Refuses new tasks, cancels every task, runs until they have ended, and closes what is left. Streams get a second
  /// to send what they have queued. Throws a `state` error on another thread or inside the loop.
  /// Tasks are cancelled from the outermost down, so shields hold, and a shielded task that nobody waits for comes
  /// last. A task that ignores the request holds up the stop. But if its wait can never end, the loop logs that, and
  /// makes the innermost wait throw a `state` error so that the tasks can unwind. Transports of your own are closed
  /// before the rest.
  void stop();

  /// Runs one queued task up to its next wait. With none queued it waits for I/O, a timer or pool work, and queues what
  /// woke. Returns false if there is nothing to run or to wait for. Throws as `stop()` does, and if the poll fails.
  /// It does not wait for a promise that one of your own threads holds, or for a client's idle connections.
  bool step();
  /// Runs one queued task and returns true. With none it waits at most `limit`, queues what woke, and returns false.
  bool step_for(clock::duration limit);

 protected:
  explicit loop(detail::loop_core* born) noexcept : loop_handle(detail::counted<detail::loop_core>::adopt(born)) {}

 private:
  loop(const detail::counted<detail::loop_host>& host, const loop_options& options);
};

template <>
struct detail::executor_handle<loop> {
  using type = loop_handle;
};

/// The loop of this thread. Throws a `state` error if there is none.
loop_handle this_loop();
/// Whether there is one.
inline bool has_loop() noexcept { return detail::this_thread.loop != nullptr; }

/// `this_loop().spawn(function, options)`.
template <class F>
xfuture<detail::eventual_value<F>> spawn(F function, const spawn_options& options = {}) {
  return this_loop().spawn(std::move(function), options);
}

/// Resolves after the tasks that are queued on this thread's loop have had their turn, and I/O is polled even if tasks
/// yield for ever. It ends `cancelled` if that was asked meanwhile, and fails with `state` if there is no loop.
xfuture<void> yield();

/// Makes a loop on this thread, runs `function` on it to its end, and stops the loop.
/// Returns the value, or throws the failure. As a job, `function` gets a stack of 8 MiB.
/// This is how a thread that has no loop makes a call that needs one.
/// The futures, bodies and clients of other loops work inside it.
template <class F>
detail::eventual_value<F> run(F function, const loop_options& options = {}) {
  loop own(options);
  auto outcome = own.spawn(std::move(function), {.name = "main", .stack_size = std::size_t{8} * 1024 * 1024});
  outcome.wait();
  own.stop();
  return std::move(outcome).get();
}

}  // namespace xf
