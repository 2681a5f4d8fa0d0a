#include "core/src/sync/waiting_room.hpp"

#include <mutex>

#include "core/internal/loop_core.hpp"

namespace xf::detail {

// Code outside a task may never turn the loop, so only a strict test loop makes it wait.
bool budget_spent() noexcept {
  const thread_context& thread = this_thread;
  return must_give_way() && thread.loop != nullptr && (thread.task != nullptr || thread.full_budget == 0);
}

waiter::~waiter() {
  if (room_ != nullptr) room_->let_go();
}

void retain(waiting_room& room) noexcept { room.handles_.add(); }

void release(waiting_room& room) noexcept {
  if (!room.handles_.drop()) return;
  room.abandon();
  room.let_go();
}

class waiting_room::later_visit final : public work, public pooled {
 public:
  explicit later_visit(waiting_room& room) noexcept : work(pay), room_(&room) {}

 private:
  static void pay(work& self) noexcept {
    const std::unique_ptr<later_visit> due(static_cast<later_visit*>(&self));
    const visit serving(*due->room_);
  }

  counted<waiting_room> room_;
};

waiting_room::visit::~visit() {
  room_.serve(served);
  room_.lock_.unlock();
  while (waiter* leaving = served.pop_front()) leaving->report(leaving->ending_);
}

void waiting_room::join(list<waiter>& line, std::unique_ptr<waiter> newcomer, const char* purpose) {
  bridge_base& out = newcomer->out();
  out.set_hook([this, &cancelled = *newcomer] { withdraw(cancelled); });
  auto* const later = budget_spent() ? new later_visit(*this) : nullptr;
  keepers_.add();
  newcomer->room_ = this;
  newcomer->purpose_ = purpose;
  if (later != nullptr) {
    this_thread.loop->schedule(*later);
    const std::lock_guard guard(lock_);
    line.push_back(*newcomer.release());
    overdue_ = true;
  } else {
    const visit joining(*this);
    line.push_back(*newcomer.release());
  }
  out.end_setup(nullptr);
}

void waiting_room::withdraw(waiter& cancelled) noexcept {
  {
    // Not yet a visit, which might first serve this very waiter.
    const std::lock_guard guard(lock_);
    if (cancelled.ending_ != future_state::pending) return;
    cancelled.unlink();
    cancelled.ending_ = future_state::cancelled;
    overdue_ = true;
  }
  cancelled.report(future_state::cancelled);  // which the bridge holds, with the room, until this hook returns
  const visit for_those_behind(*this);
}

void waiting_room::let_go() noexcept {
  if (keepers_.drop()) delete this;
}

}  // namespace xf::detail
