#pragma once

#include <cstddef>
#include <utility>

#include <xfuture/core/detail/counted.hpp>
#include <xfuture/core/detail/pool_work.hpp>
#include <xfuture/core/semaphore.hpp>

// Work for a pool is a function that returns a plain value and may take an `xf::token`. The pool owns it, and destroys
// it before its future ends. Cancelling the future drops work that is still queued, and requests the token of work that
// runs, which ends `cancelled` if it then calls `xf::error::cancelled().raise()`. An empty one fails with `argument`.
namespace xf {
namespace detail {
class pool_client;
void retain(pool_client& client) noexcept;
void release(pool_client& client) noexcept;
void start_blocking(pool_work& work) noexcept;
}  // namespace detail

struct thread_pool_options {
  std::size_t threads = 0;        ///< the most that it starts, as work needs them; 0 means one for each processor
  std::size_t max_queued = 1024;  ///< how many functions may wait for a thread
};

/// Runs blocking work on threads of its own, starting it in the order that it came. Its methods are for any thread.
/// An idle thread spins for up to 50 microseconds before it sleeps, and ever more rarely while no work comes that soon.
class thread_pool {
 public:
  /// Throws an `argument` error if `threads` is over 1024 or `max_queued` is zero.
  explicit thread_pool(const thread_pool_options& options = {});
  /// Cancels all work, and blocks until what runs has returned and the threads have ended. On one of those threads it
  /// waits only for the others. A `submit` that is waiting for room ends `closed`.
  ~thread_pool();

  thread_pool(const thread_pool&) = delete;
  thread_pool& operator=(const thread_pool&) = delete;

  /// If the queue is full, first waits for room as `get()` waits. Where that is not allowed, as in a coroutine, and on
  /// the pool's own threads, the future fails with `state` instead.
  template <class F>
  xfuture<detail::pool_value<F>> submit(F function) const {
    return detail::start_pool_work(std::move(function), [this](detail::pool_work& work) { wait_and_start(work); });
  }

  /// Never waits: if the queue is full, the future has already failed with `again`.
  template <class F>
  xfuture<detail::pool_value<F>> try_submit(F function) const {
    return detail::start_pool_work(std::move(function), [this](detail::pool_work& work) { try_start(work); });
  }

 private:
  void wait_and_start(detail::pool_work& work) const noexcept;
  void try_start(detail::pool_work& work) const noexcept;

  semaphore room_;
  detail::counted<detail::pool_client> client_;
};

/// Runs `function` on a pool of up to 32 threads that the loops of a runtime share. A loop outside a runtime has its
/// own. The call never waits: while every thread is busy, the function stands in line and its future is pending.
/// That line has no limit, so bound it with a semaphore or a task group. Threads start as work needs them, and end
/// after a second without any. Under `RLIMIT_AS` there is at most one for each 64 MiB of that limit, but two may always
/// run.
/// A stopping loop, once its tasks have ended, cancels the work that it has left and waits for it.
/// Fails with `state` if the thread has no loop.
template <class F>
xfuture<detail::pool_value<F>> blocking(F function) {
  return detail::start_pool_work(std::move(function), detail::start_blocking);
}

}  // namespace xf
