#include <xfuture/core/job.hpp>

#include <optional>
#include <string>
#include <utility>

#include <xfuture/core/time.hpp>

#include "core/internal/loop_core.hpp"
#include "core/src/job/fiber_core.hpp"
#include "core/src/job/innermost_fiber.hpp"
#include "core/src/task/task_record.hpp"

namespace xf {
namespace detail {
namespace {

/// Sets aside the work that the thread has put off, which belongs to the stack that is being left.
class saved_thread_context {
 public:
  saved_thread_context() noexcept {
    if (this_thread.in_listener || this_thread.cancel_depth != 0 || this_thread.expiry_depth != 0) {
      swap_with(kept_.emplace());
    }
  }
  saved_thread_context(const saved_thread_context&) = delete;
  saved_thread_context& operator=(const saved_thread_context&) = delete;
  ~saved_thread_context() {
    if (kept_) swap_with(*kept_);
  }

 private:
  static void swap_with(thread_context& other) noexcept {
    std::swap(this_thread.in_listener, other.in_listener);
    std::swap(this_thread.cancel_depth, other.cancel_depth);
    std::swap(this_thread.expiry_depth, other.expiry_depth);
    std::swap(this_thread.first_completed, other.first_completed);
    std::swap(this_thread.last_completed, other.last_completed);
    std::swap(this_thread.expired, other.expired);
    std::swap(this_thread.cancelled, other.cancelled);
  }

  std::optional<thread_context> kept_;
};

constinit thread_local job* running_job = nullptr;

}  // namespace

class job final : public wait_strategy, public pooled {
 public:
  job(loop_core& home, task_base& owner, fiber_core::body body, void* argument, std::size_t stack_size)
      : home_(home), owner_(owner), fiber_(body, argument, stack_size) {
    ++home_.running_jobs;
  }
  ~job() { --home_.running_jobs; }

  // This and `suspend` are inlined, since the processor mispredicts each return that follows a switch of stacks.
  [[gnu::always_inline]] bool run(bool wait_was_broken) noexcept {
    wait_was_broken_ = wait_was_broken;
    const saved_thread_context aside;
    wait_strategy* const outer_style = std::exchange(this_thread.waits_by, this);
    job* const outer_job = std::exchange(running_job, this);
    const no_suspend_scope* const outer_scope = std::exchange(this_thread.no_suspend, nullptr);
    std::swap(running_fiber, own_fiber_);
    owner_.begin();
    fiber_.resume();
    owner_.leave();
    this_thread.no_suspend = outer_scope;
    std::swap(running_fiber, own_fiber_);
    running_job = outer_job;
    this_thread.waits_by = outer_style;
    return fiber_.finished();
  }

  bool is_running_its_own_code() const noexcept { return this_thread.task == &owner_; }

  wait_status wait(const any_future& pending, clock::time_point deadline, const token& stop, waiter_role caller,
                   std::source_location where) override {
    check_may_suspend();
    if (caller == waiter_role::bystander) return xf::wait(pending, deadline, stop).get(where);
    owner_.wait_for(*access::state_of(pending), shields == 0 ? cancellation::forward : cancellation::shield, where);
    suspend();
    return wait_status::ok;
  }

  void yield(std::source_location where) {
    check_may_suspend();
    owner_.wait_for_turn(where);
    suspend();
    if (shields == 0 && owner_.own_state().cancel_requested()) error::cancelled().raise();
  }

  unsigned shields = 0;

 private:
  void check_may_suspend() const {
    if (!is_running_its_own_code()) refuse_to_block("in a coroutine, even one that a job has called");
    if (this_thread.in_listener) refuse_to_block("in a future's listener");
    if (this_thread.cancel_depth != 0) refuse_to_block("in a token's callback or a cancel hook");
  }

  [[gnu::always_inline]] void suspend() {
    {
      const saved_thread_context aside;
      fiber_.suspend();
    }
    if (wait_was_broken_) broken_wait_error().raise();
  }

  loop_core& home_;
  task_base& owner_;
  fiber_core fiber_;
  fiber_state* own_fiber_ = nullptr;
  bool wait_was_broken_ = false;
};

job* make_job(task_base& owner, void (*body)(void* argument) noexcept, void* argument, std::size_t stack_size) {
  loop_core& home = loop_core::current("start a job");
  if (home.running_jobs >= home.options().max_jobs) {
    throw exception(error_kind::memory, "start a job",
                    "the loop already has " + std::to_string(home.running_jobs) + " stacks, which is its max_jobs");
  }
  return new job(home, owner, body, argument, stack_size != 0 ? stack_size : home.options().stack_size);
}

bool run_job(job& running, bool wait_was_broken) noexcept {
  if (!running.run(wait_was_broken)) return false;
  delete &running;
  return true;
}

job_shield::job_shield() noexcept : shielded_(this_job::active() ? running_job : nullptr) {
  if (shielded_ != nullptr) ++shielded_->shields;
}

job_shield::~job_shield() {
  if (shielded_ != nullptr) --shielded_->shields;
}

void name_job(task_base& started, const spawn_options& options) {
  if (options.name.empty() && options.handle == nullptr) return;
  const auto record = counted<task_record>::adopt(new task_record(options.name, task_state::running));
  record->root = &started;
  started.set_record(*record);
  if (options.handle != nullptr) *options.handle = task(record);
}

}  // namespace detail

bool this_job::active() noexcept {
  return detail::running_job != nullptr && detail::running_job->is_running_its_own_code();
}

void this_job::yield(std::source_location where) {
  if (detail::running_job == nullptr) {
    throw exception(error_kind::state, "this_job::yield", "no job is running here: use co_await xf::yield()");
  }
  detail::running_job->yield(where);
}

}  // namespace xf
