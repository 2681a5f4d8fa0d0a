#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#include <xfuture/core/detail/chained_task.hpp>

namespace xf::detail {

template <class F>
concept returns_future = future_traits<std::remove_cvref_t<std::invoke_result_t<F&>>>::is_future;

class job;

/// Makes a job that has not run yet, on this thread's loop. It waits as `owner`. A `stack_size` of zero is the loop's.
job* make_job(task_base& owner, void (*body)(void* argument) noexcept, void* argument, std::size_t stack_size);
/// Runs it up to its next wait. Returns true if it has finished instead, and then it is gone.
bool run_job(job& running, bool wait_was_broken) noexcept;

/// While it lives, the waits of the job that made it pass no cancellation on. Outside a job it does nothing.
class job_shield {
 public:
  job_shield() noexcept;
  job_shield(const job_shield&) = delete;
  job_shield& operator=(const job_shield&) = delete;
  ~job_shield();

 private:
  job* shielded_;
};

/// Runs a function on a stack of its own. With `void` as `Value`, what the function gives is dropped.
template <class F, class Value>
class job_task : public chained_task<Value> {
 public:
  job_task(F function, std::size_t stack_size) : function_(std::move(function)), stack_size_(stack_size) {}

  /// Runs it up to its first wait. It may delete this object.
  void start_job() noexcept {
    try {
      job_ = make_job(*this, call, this, stack_size_);
    } catch (...) {
      failure_ = current_error();
      return end(future_state::failed);
    }
    step();
  }

 protected:
  /// Just before the future ends.
  virtual void on_ending(future_state ending) noexcept { this->set_outcome(ending); }

  void end(future_state ending) noexcept {
    on_ending(ending);
    const local_scope for_the_log = this->scope_for_ending(ending);
    if (ending != future_state::resolved) {
      bridge_access::base_of(this->out()).report(ending, ending == future_state::failed ? &*failure_ : nullptr);
    } else if constexpr (std::is_void_v<Value>) {
      this->out().resolve();
    } else {
      this->out().resolve(std::move(*value_));
    }
  }

 private:
  static void call(void* argument) noexcept {
    auto& self = *static_cast<job_task*>(argument);
    try {
      if constexpr (std::is_void_v<Value>) {
        static_cast<void>(self.function_());
      } else {
        self.value_.emplace(self.function_());
      }
    } catch (...) {
      self.failure_ = current_error();
    }
  }

  void step() noexcept override { go_on(false); }
  void on_broken_wait() noexcept override { go_on(true); }

  void go_on(bool wait_was_broken) noexcept {
    if (!run_job(*job_, wait_was_broken)) return;
    if (!failure_) return end(future_state::resolved);
    end(confirms_cancel(this->own_state(), *failure_) ? future_state::cancelled : future_state::failed);
  }

  F function_;
  std::optional<stored<Value>> value_;
  std::optional<error> failure_;
  std::size_t stack_size_;
  job* job_ = nullptr;
};

}  // namespace xf::detail
