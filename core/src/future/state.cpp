#include <xfuture/core/detail/state.hpp>

#include <array>
#include <mutex>

#include <xfuture/core/detail/thread_context.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/core/task_local.hpp>

namespace xf {

std::string_view to_string(future_state state) noexcept {
  static constexpr std::array<std::string_view, 5> names = {"pending", "resolved", "failed", "cancelled", "closed"};
  return names[static_cast<std::size_t>(state)];
}

namespace detail {
namespace {
constexpr unsigned deepest_expiry = 8;
}

void state_base::release_promise() noexcept {
  if (promises_.load(std::memory_order_acquire) != 1 && promises_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (!claimed_.load(std::memory_order_acquire)) end(future_state::closed);
  release(one_keeper);
}

bool state_base::end(future_state ending, const error* failure) noexcept {
  if (!claim()) return false;
  if (failure != nullptr) store_error(*failure);
  publish(ending);
  return true;
}

void state_base::publish(future_state ending) noexcept {
  // Callbacks and listeners may drop the very promise that is writing, so they run under a keeper of their own.
  const bool runs_callbacks = ending == future_state::cancelled || ending == future_state::closed;
  if (runs_callbacks) {
    retain(one_keeper);
    request_cancel_now();
  }

  lock_.lock();
  const bool watched = !watches_.empty();
  if (watched && !runs_callbacks) retain(one_keeper);
  state_.store(ending, std::memory_order_release);
  lock_.unlock();

  if (!watched) {
    if (runs_callbacks) release(one_keeper);
    return;
  }
  notify(*this, *this);
}

void state_base::notify(state_base& first, state_base& last) noexcept {
  thread_context& thread = this_thread;
  (thread.first_completed == nullptr ? thread.first_completed : thread.last_completed->next_postponed_) = &first;
  thread.last_completed = &last;
  if (std::exchange(thread.in_listener, true)) return;
  // Listeners work for others than whoever has ended the future.
  const local_scope fresh = task_locals().enter();
  while (state_base* completed = thread.first_completed) {
    thread.first_completed = std::exchange(completed->next_postponed_, nullptr);
    completed->notify_watches();
    completed->release(one_keeper);
  }
  thread.in_listener = false;
}

void state_base::notify_watches() noexcept {
  for (;;) {
    lock_.lock();
    watch* node = watches_.pop_front();
    notifying_ = node;
    lock_.unlock();
    if (node == nullptr) return;
    const watch::hook release_node = node->release;
    node->notify(*node);
    if (release_node != nullptr) release_node(*node);
  }
}

watch_status state_base::add_watch(watch& node) noexcept {
  if (node.notify == nullptr || node.linked()) return watch_status::error;
  if (done()) return watch_status::ready;
  const std::lock_guard guard(lock_);
  if (done()) return watch_status::ready;
  watches_.push_back(node);
  return watch_status::pending;
}

bool state_base::detach_watch(watch& node, bool wait_for_notification) noexcept {
  for (backoff wait;; wait.pause()) {
    const std::lock_guard guard(lock_);
    if (notifying_ == &node) {
      if (!wait_for_notification) return false;
    } else if (node.linked()) {
      node.unlink();
      break;
    } else {
      return false;
    }
  }
  if (node.release != nullptr) node.release(node);
  return true;
}

error state_base::read_error() noexcept {
  if (state() == future_state::cancelled) return error_ ? *error_ : error::cancelled();
  if (state() == future_state::closed) return error::closed();
  if (collected()) return {error_kind::state, "future", "it has been collected as garbage"};
  if (!error_) return {error_kind::state, "future", "the value has already been moved out"};
  error_seen_.store(true, std::memory_order_relaxed);
  return *error_;
}

void state_base::raise() { read_error().raise(); }

void state_base::expire() noexcept {
  const bool has_nothing_to_destroy = plain_bin_ != 0 && !error_ && stands_alone();
  has_nothing_to_destroy ? pool_free_in_bin(this, plain_bin_) : expire_in_bounded_stack();
}

// A value may own further futures, so past a small depth the outermost call takes over.
[[gnu::noinline]] void state_base::expire_in_bounded_stack() noexcept {
  owners_.store(0, std::memory_order_relaxed);  // a sole owner leaves without counting, and a pin may still look
  thread_context& thread = this_thread;
  if (thread.expiry_depth >= deepest_expiry) {
    next_postponed_ = std::exchange(thread.expired, this);
    return;
  }
  const bool outermost = thread.expiry_depth++ == 0;
  drop_contents();
  while (outermost && thread.expired != nullptr) {
    std::exchange(thread.expired, thread.expired->next_postponed_)->drop_contents();
  }
  --thread.expiry_depth;
}

void state_base::drop_contents() noexcept {
  if (error_) {
    if (!error_seen_.load(std::memory_order_relaxed) && state() != future_state::cancelled) {
      log_without_waiting(log_level::error, "a future failed and nobody read it", error_->message());
    }
    error_.reset();
  }
  if (stands_alone()) return delete this;
  drop_value();
  unpin();
}

}  // namespace detail
}  // namespace xf
