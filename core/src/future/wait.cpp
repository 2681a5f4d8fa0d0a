#include <condition_variable>
#include <mutex>
#include <string>

#include <xfuture/core/detail/thread_context.hpp>
#include <xfuture/core/future.hpp>

#include "core/internal/blocker.hpp"
#include "core/internal/brief_spin.hpp"

namespace xf {
namespace {

using detail::blocked_call;

class sleeping_thread final : public detail::blocker {
 public:
  void check_may_block() const override {
    if (detail::this_thread.task != nullptr) detail::refuse_to_block("in a coroutine");
  }

  void block(const blocked_call& call) override {
    static constinit thread_local detail::brief_spin spin;
    const auto decided = [&] { return call.decided(); };
    if (call.deadline == clock::never && spin.until(decided)) return;
    std::unique_lock lock(mutex_);
    if (call.deadline == clock::never) {
      woken_.wait(lock, decided);
    } else {
      woken_.wait_until(lock, std::chrono::steady_clock::time_point(call.deadline.time_since_epoch()), decided);
    }
  }

  // Notifying under the lock would wake the thread only to block it again. It stays until its listener has returned.
  void unblock() noexcept override {
    {
      const std::lock_guard past_its_check(mutex_);
    }
    woken_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable woken_;
};

// Listens to the future and to the waiter's token. Each side looks at the other's flag, because the callback of
// whichever came first may still be waiting behind others.
class wait_listener final : private watch, private detail::cancel_hook {
 public:
  wait_listener(blocked_call& call, detail::cancel_node* stop, detail::blocker& blocked) noexcept
      : watch(detail::wake_blocked_call),
        cancel_hook([](cancel_hook& self) noexcept { static_cast<wait_listener&>(self).on_stop(); }),
        call_(call),
        stop_(stop),
        blocked_(blocked) {
    if (stop_ != nullptr) stop_->add_hook(*this);
    if (call_.awaited.add_watch(*this) != watch_status::pending) on_ending();
  }
  wait_listener(const wait_listener&) = delete;
  wait_listener& operator=(const wait_listener&) = delete;
  ~wait_listener() {
    call_.awaited.detach_watch(*this, true);
    if (stop_ != nullptr) stop_->remove_hook(*this);
  }

 private:
  friend void detail::wake_blocked_call(watch& listener) noexcept;

  void on_ending() noexcept {
    decide(stop_ != nullptr && stop_->cancel_requested() ? wait_status::cancelled : wait_status::ok);
  }
  void on_stop() noexcept { decide(call_.awaited.done() ? wait_status::ok : wait_status::cancelled); }

  void decide(wait_status outcome) noexcept {
    wait_status undecided = wait_status::timeout;
    if (call_.outcome.compare_exchange_strong(undecided, outcome, std::memory_order_acq_rel)) blocked_.unblock();
  }

  blocked_call& call_;
  detail::cancel_node* stop_;
  detail::blocker& blocked_;
};

wait_status wait_on(const any_future& awaited, clock::time_point deadline, const token& stop,
                    detail::waiter_role caller, std::source_location where) {
  if (!awaited.valid()) {
    throw exception(error_kind::state, "wait", "the future is empty: it is a default one, or was moved from");
  }
  if (awaited.done()) return wait_status::ok;

  const detail::thread_context& thread = detail::this_thread;
  if (thread.in_listener) detail::refuse_to_block("in a future's listener");
  if (!thread.may_suspend()) detail::refuse_to_suspend();
  if (thread.waits_by != nullptr) return thread.waits_by->wait(awaited, deadline, stop, caller, where);
  return sleeping_thread().wait(awaited, deadline, stop, caller, where);
}

}  // namespace

wait_status detail::blocker::wait(const any_future& pending, clock::time_point deadline, const token& stop,
                                  waiter_role /*caller*/, std::source_location /*where*/) {
  check_may_block();
  cancel_node* const stop_node = access::node_of(stop);
  blocked_call call{*access::state_of(pending), deadline, stop_node != nullptr};
  {
    const wait_listener listener(call, stop_node, *this);
    block(call);
  }
  if (call.decided()) return call.outcome.load();
  return call.awaited.done() ? wait_status::ok : wait_status::timeout;
}

void detail::refuse_to_suspend() {
  throw exception(error_kind::state, "wait", "this is inside an xf::no_suspend scope, where no other task may run");
}

void detail::wake_blocked_call(watch& listener) noexcept { static_cast<wait_listener&>(listener).on_ending(); }

void detail::refuse_to_block(std::string_view where) {
  throw exception(error_kind::state, "wait",
                  "get() and wait() cannot block " + std::string(where) +
                      ": use co_await in a coroutine, return the future, or run the code as a job");
}

wait_status any_future::wait(clock::time_point deadline, const token& stop, std::source_location where) const {
  return wait_on(*this, deadline, stop, detail::waiter_role::bystander, where);
}

void any_future::wait_as_owner(std::source_location where) const {
  wait_on(*this, clock::never, {}, detail::waiter_role::owner, where);
}

}  // namespace xf
