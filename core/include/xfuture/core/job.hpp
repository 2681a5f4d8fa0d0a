#pragma once

#include <source_location>
#include <utility>

#include <xfuture/core/detail/job_task.hpp>
#include <xfuture/core/task.hpp>

// A job is an ordinary function on a stack of its own. At any depth it may `get()` or `wait()` for a future, and only
// the job waits. `spawn` and `run` make one of any function that returns no future.
//
// A job stays on the thread of its loop, and its locals and captures are destroyed before its future ends. It may wait
// inside a `catch` block or a destructor, also during unwinding. It cannot wait inside a listener, a token's callback
// or a coroutine, even one that it has called. A stopping loop cancels its jobs and lets them unwind themselves.
//
// After a request to cancel the job, `get()` and `result()` pass the request to their future and still wait for it,
// while `wait()` and `wait_for()` return `wait_status::cancelled` and leave their future alone. Clean-up that has to
// wait can use `xf::shield(f).get()`. If the body of `with_cleanup` returns no future, the job calls both functions
// itself, and a request reaches only the waits of the body.
//
// A stack takes memory only for the pages that it has touched, and each thread keeps up to 128 idle stacks of at most 1
// MiB for reuse. Stacks do not grow: an overflow into the 64 KiB guard below one ends the process with `SIGSEGV`.
// Before Linux 6.13 each guard takes a mapping of its own, so the default `vm.max_map_count` allows about 32,000 stacks
// in a process. AddressSanitizer and ThreadSanitizer follow the switches if the library is built with them.
namespace xf {
namespace detail {
void name_job(task_base& started, const spawn_options& options);
}

/// Runs `function` as a job on this thread's loop, at once up to its first wait, and owns it until the future ends.
/// Cancelling reaches each future that the job then waits for in `get()`. It fails with `state` if the thread has no
/// loop, with `memory` if there is no stack for it, and with `argument` if `function` is empty.
template <class F>
  requires(!detail::returns_future<F>)
xfuture<detail::eventual_value<F>> start_job(F function, const spawn_options& options = {}) {
  using value = detail::eventual_value<F>;
  if (detail::is_empty_callable(function)) {
    return failed<value>(error(error_kind::argument, "start_job", "the callable is empty"));
  }
  auto* started = new detail::job_task<F, value>(std::move(function), options.stack_size);
  try {
    detail::name_job(*started, options);
  } catch (...) {
    delete started;
    throw;
  }
  xfuture<value> future = started->future();
  started->start_job();
  return future;
}

namespace this_job {

/// Whether the calling code is a job's own, so that `get()` would suspend it.
bool active() noexcept;
/// What `xf::yield().get()` does, without a future: it throws `cancelled` if the job has been asked to cancel.
/// Throws a `state` error outside a job.
void yield(std::source_location where = std::source_location::current());

}  // namespace this_job

/// Marks a scope in which no other task may run. While it lives, a wait or a `co_await` of this task that would have to
/// suspend throws a `state` error instead. It belongs on the stack, and scopes nest.
/// Futures that have ended can still be read.
class no_suspend {
 public:
  no_suspend() noexcept : scope_{detail::this_thread.task, detail::this_thread.no_suspend} {
    detail::this_thread.no_suspend = &scope_;
  }
  ~no_suspend() { detail::this_thread.no_suspend = scope_.outer; }

  no_suspend(const no_suspend&) = delete;
  no_suspend& operator=(const no_suspend&) = delete;

 private:
  detail::no_suspend_scope scope_;
};

}  // namespace xf
