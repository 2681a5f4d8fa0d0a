#include <xfuture/core/event.hpp>

#include "core/internal/monitor.hpp"

namespace xf {
namespace {

class event_core final : public detail::monitor {
 public:
  bool is_set() noexcept {
    const guard locked(*this);
    return set_;
  }

  void change(bool set) noexcept {
    const guard locked(*this);
    set_ = set;
  }

  xfuture<void> wait() { return wait_in(waiters_, "an event"); }

 private:
  void serve() noexcept override {
    if (set_) complete_all(waiters_, future_state::resolved);
  }
  void on_last_handle() noexcept override { complete_all(waiters_, future_state::closed); }

  detail::wait_queue<detail::bridged_waiter<void>> waiters_;
  bool set_ = false;
};

event_core& as_event(detail::monitor& core) noexcept { return static_cast<event_core&>(core); }

}  // namespace

event::event() : core_(detail::counted<detail::monitor>::adopt(new event_core)) {}

xfuture<void> event::wait() const {
  if (!detail::budget_spent() && is_set()) return resolved();
  return as_event(*core_).wait();
}

void event::set() const noexcept { as_event(*core_).change(true); }
void event::reset() const noexcept { as_event(*core_).change(false); }
bool event::is_set() const noexcept { return as_event(*core_).is_set(); }

}  // namespace xf
