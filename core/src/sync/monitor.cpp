#include "core/internal/monitor.hpp"

#include "core/internal/loop_core.hpp"

namespace xf::detail {

// Code outside a task may never turn the loop, so only a strict test loop makes it wait.
bool budget_spent() noexcept {
  const thread_context& thread = this_thread;
  return must_give_way() && thread.loop != nullptr && (thread.task != nullptr || thread.full_budget == 0);
}

monitor_waiter::~monitor_waiter() {
  if (monitor_ != nullptr) monitor_->drop_owner();
}

// Its cancel hook is about to run, and reports on the cancelling thread.
bool monitor_waiter::leave_if_cancelled() noexcept {
  if (!out().target().cancel_requested()) return false;
  unlink();
  return true;
}

void retain(monitor& shared) noexcept { shared.handles_.add(); }

void release(monitor& shared) noexcept {
  if (!shared.handles_.drop()) return;
  if (!shared.owners_.alone()) {
    const monitor::guard locked(shared);
    shared.on_last_handle();
  }
  shared.drop_owner();
}

void monitor::drop_owner() noexcept {
  if (owners_.alone() || owners_.drop()) delete this;
}

class monitor::deferred_serve final : public work, public pooled {
 public:
  explicit deferred_serve(monitor& overdue) noexcept : work(take_turn), monitor_(&overdue) {}

 private:
  static void take_turn(work& self) noexcept {
    const std::unique_ptr<deferred_serve> due(static_cast<deferred_serve*>(&self));
    const guard serving(*due->monitor_);
  }

  counted<monitor> monitor_;
};

monitor::guard::~guard() {
  monitor_.serve();
  list<waiter> completed;
  completed.splice(monitor_.completed_);
  monitor_.lock_.unlock();
  while (auto* each = static_cast<monitor_waiter*>(completed.pop_front())) each->report(each->ending_);
}

bool monitor::adopt(monitor_waiter& newcomer, const char* purpose) {
  // The bridge holds the waiter's report, and so the waiter and this monitor, until the hook has returned.
  newcomer.out().set_hook([this, &newcomer] {
    const guard locked(*this);
    if (newcomer.ending_ == future_state::pending) complete(newcomer, future_state::cancelled);
  });
  const bool must_wait = budget_spent();
  if (must_wait) this_thread.loop->schedule(*new deferred_serve(*this));
  owners_.add();
  newcomer.monitor_ = this;
  newcomer.purpose_ = purpose;
  return !must_wait;
}

}  // namespace xf::detail
