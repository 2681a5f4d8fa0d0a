#pragma once

#include <source_location>
#include <utility>

#include <xfuture/core/detail/job_task.hpp>
#include <xfuture/core/task.hpp>

// A job is an ordinary function on a stack of its own. At any depth it may `get()` or `wait()` for a future, and only
// the job waits. `spawn` and `run` make one of any function that returns no future.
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
