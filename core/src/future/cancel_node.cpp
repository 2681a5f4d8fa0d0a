#include <xfuture/core/detail/cancel_node.hpp>

#include <mutex>

#include <xfuture/core/detail/thread_context.hpp>

namespace xf::detail {

// Lives on the stack of the thread that is running a hook.
struct hook_run {
  const thread_context* thread = &this_thread;
  bool hook_removed = false;
};

struct parent_link : cancel_hook, pooled {
  parent_link(void (*callback)(cancel_hook&) noexcept, cancel_node& above, cancel_node& below) noexcept
      : cancel_hook(callback), parent(above), child(below) {}

  cancel_node& parent;
  cancel_node& child;
};

namespace {
constexpr unsigned deepest_cancel = 8;
}

bool cancel_node::request_cancel() noexcept {
  {
    const std::lock_guard guard(lock_);
    if (cancel_requested()) return false;
    cancel_requested_.store(true, std::memory_order_release);
    if (hooks_.empty()) return true;
    pin();  // under the lock, while a hook's owner is sure to hold a pin
  }
  if (this_thread.cancel_depth < deepest_cancel) {
    run_hooks_and_postponed();
  } else {
    next_cancelled_ = std::exchange(this_thread.cancelled, this);
  }
  return true;
}

void cancel_node::request_cancel_now() noexcept {
  {
    const std::lock_guard guard(lock_);
    cancel_requested_.store(true, std::memory_order_release);
    if (hooks_.empty()) return;
  }
  pin();
  run_hooks_and_postponed();
}

// Each node comes with a pin, since a hook may drop every other reference to it.
void cancel_node::run_hooks_and_postponed() noexcept {
  thread_context& thread = this_thread;
  const bool outermost = thread.cancel_depth++ == 0;
  run_hooks();
  unpin();
  while (outermost && thread.cancelled != nullptr) {
    cancel_node* node = std::exchange(thread.cancelled, thread.cancelled->next_cancelled_);
    node->run_hooks();
    node->unpin();
  }
  --thread.cancel_depth;
}

void cancel_node::run_hooks() noexcept {
  std::unique_lock guard(lock_);
  while (cancel_hook* hook = hooks_.pop_front()) {
    hook_run run;
    hook->running = &run;
    guard.unlock();
    hook->call(*hook);
    guard.lock();
    if (!run.hook_removed) hook->running = nullptr;
  }
}

void cancel_node::add_hook(cancel_hook& hook) noexcept {
  {
    const std::lock_guard guard(lock_);
    if (!cancel_requested()) {
      hooks_.push_back(hook);
      return;
    }
  }
  hook.call(hook);
}

void cancel_node::remove_hook(cancel_hook& hook) noexcept {
  for (backoff wait;; wait.pause()) {
    const std::lock_guard guard(lock_);
    hook.unlink();
    if (hook.running == nullptr) return;
    if (hook.running->thread == &this_thread) {
      std::exchange(hook.running, nullptr)->hook_removed = true;
      return;
    }
  }
}

void cancel_node::follow(cancel_node& parent) {
  const auto pass_down = [](cancel_hook& hook) noexcept {
    cancel_node& child = static_cast<parent_link&>(hook).child;
    if (!child.try_pin()) return;
    child.request_cancel();
    child.unpin();
  };
  parent_ = new parent_link(pass_down, parent, *this);
  parent.pin();
  parent.add_hook(*parent_);
}

const cancel_hook* cancel_node::hook_in_parent() const noexcept { return parent_; }

bool cancel_node::try_pin() noexcept {
  std::uint32_t pins = pins_.load(std::memory_order_relaxed);
  while (pins != 0 && !pins_.compare_exchange_weak(pins, pins + 1, std::memory_order_relaxed)) {
  }
  return pins != 0;
}

void cancel_node::destroy() noexcept {
  for (cancel_node* node = this; node != nullptr;) {
    // Whoever saw an ending or a cancellation may have dropped the very handle that its writer is still using.
    node->lock_.wait_until_free();
    cancel_node* parent = nullptr;
    if (parent_link* link = node->parent_) {
      parent = &link->parent;
      parent->remove_hook(*link);
      delete link;
    }
    while (cancel_hook* owned = node->hooks_.pop_front()) owned->call(*owned);
    delete node;
    node = parent != nullptr && parent->drop_pin() ? parent : nullptr;
  }
}

}  // namespace xf::detail
