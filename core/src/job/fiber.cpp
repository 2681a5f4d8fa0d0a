#include <xfuture/core/fiber.hpp>

#include <exception>

#include <xfuture/core/detail/thread_context.hpp>
#include <xfuture/core/log.hpp>

#include "core/src/job/fiber_core.hpp"
#include "core/src/job/innermost_fiber.hpp"

namespace xf {
namespace detail {
namespace {

// No std::exception, so that ordinary handlers let it pass.
struct fiber_unwinding {
  const fiber_state* target;
};

[[noreturn]] void refuse(std::string_view operation, std::string_view reason) {
  throw exception(error_kind::state, operation, reason);
}

/// What must be the same when a fiber suspends as when it was resumed, since the thread keeps it and not the stack.
struct thread_state {
  const task_base* task = this_thread.task;
  const local_table* locals = this_thread.locals;
  const no_suspend_scope* no_suspend = this_thread.no_suspend;
  bool in_listener = this_thread.in_listener;
  unsigned cancel_depth = this_thread.cancel_depth;
  unsigned expiry_depth = this_thread.expiry_depth;

  bool operator==(const thread_state&) const = default;
};

}  // namespace

constinit thread_local fiber_state* running_fiber = nullptr;

class fiber_state : public pooled {
 public:
  fiber_state(unique_function<void()> body, std::size_t stack_size)
      : body_(std::move(body)), core_(call, this, stack_size) {}

  ~fiber_state() {
    if (running_ || (thread_ != nullptr && thread_ != &this_thread && !finished())) {
      log(log_level::error, "a fiber cannot be destroyed while it runs, or unwound on another thread");
      flush_logs();
      std::terminate();
    }
    if (thread_ == nullptr || finished()) return;
    unwinding_ = true;
    run();
    if (thrown_) log(log_level::error, "a fiber threw while it was unwound", error::from_exception(thrown_).message());
  }

  bool finished() const noexcept { return core_.finished(); }

  bool resume() {
    if (finished()) refuse("resume a fiber", "it has finished");
    if (running_) refuse("resume a fiber", "it is running");
    if (thread_ != nullptr && thread_ != &this_thread) refuse("resume a fiber", "it was started on another thread");
    thread_ = &this_thread;
    run();
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    return !finished();
  }

  void suspend(void* parcel) {
    fiber_state* const innermost = running_fiber;
    const fiber_state* found = innermost;
    while (found != nullptr && found != this) found = found->resumer_;
    if (found == nullptr) refuse("suspend a fiber", "this is not its body");
    if (thread_state() != marks_) {
      refuse(
          "suspend a fiber",
          "this is inside a coroutine, a listener, an xf::no_suspend scope or an xf::local_scope that began within it");
    }
    if (!unwinding_) {
      left_parcel = parcel;
      core_.suspend();
      running_fiber = innermost;
      // The fibers in between have come along, perhaps to another task.
      for (fiber_state* carried = innermost; carried != this; carried = carried->resumer_) carried->marks_ = marks_;
    }
    if (unwinding_) throw fiber_unwinding{this};
  }

  void* left_parcel = nullptr;

 private:
  void run() noexcept {
    marks_ = thread_state();
    running_ = true;
    resumer_ = std::exchange(running_fiber, this);
    core_.resume();
    running_fiber = resumer_;
    running_ = false;
  }

  static void call(void* argument) noexcept {
    auto& self = *static_cast<fiber_state*>(argument);
    try {
      self.body_();
    } catch (const fiber_unwinding& unwinding) {
      if (unwinding.target != &self) self.thrown_ = std::current_exception();
    } catch (...) {
      self.thrown_ = std::current_exception();
    }
    self.body_.reset();
  }

  unique_function<void()> body_;
  fiber_core core_;
  std::exception_ptr thrown_;
  const thread_context* thread_ = nullptr;
  fiber_state* resumer_ = nullptr;
  thread_state marks_;
  bool running_ = false;
  bool unwinding_ = false;
};

fiber_state* innermost_fiber() noexcept { return running_fiber; }

}  // namespace detail

fiber::fiber(unique_function<void()> body, const fiber_options& options) {
  if (!body) throw exception(error_kind::argument, "fiber", "the callable is empty");
  core_ = new detail::fiber_state(std::move(body), options.stack_size);
}

fiber::~fiber() { delete core_; }

bool fiber::resume() {
  if (core_ == nullptr) detail::refuse("resume a fiber", "it was moved from");
  return core_->resume();
}

bool fiber::finished() const noexcept { return core_ == nullptr || core_->finished(); }

void fiber::suspend() {
  if (detail::running_fiber == nullptr) detail::refuse("suspend a fiber", "none is running here");
  detail::running_fiber->suspend(nullptr);
}

void fiber::suspend(detail::fiber_state& target, void* parcel) { target.suspend(parcel); }

void* fiber::take_parcel() noexcept { return std::exchange(core_->left_parcel, nullptr); }

}  // namespace xf
