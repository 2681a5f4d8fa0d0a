#include <xfuture/core/event.hpp>

#include "core/src/sync/waiting_room.hpp"

namespace xf {
namespace {

using detail::list;
using detail::waiter;

class event_room final : public detail::waiting_room {
 public:
  bool is_set() noexcept {
    const visit locked(*this);
    return set_;
  }

  void change(bool set) noexcept {
    const visit locked(*this);
    set_ = set;
  }

  list<waiter> line;

 private:
  void serve(list<waiter>& served) noexcept override {
    if (set_) dismiss_all(line, future_state::resolved, served);
  }

  void abandon() noexcept override {
    visit locked(*this);
    dismiss_all(line, future_state::closed, locked.served);
  }

  bool set_ = false;
};

event_room& as_event(detail::waiting_room& room) noexcept { return static_cast<event_room&>(room); }

}  // namespace

event::event() : room_(detail::counted<detail::waiting_room>::adopt(new event_room)) {}

xfuture<void> event::wait() const {
  if (!detail::budget_spent() && is_set()) return resolved();
  auto ends = make_promise<void>();
  room_->join(as_event(*room_).line, std::make_unique<detail::bridged_waiter<void>>(std::move(ends.promise)),
              "an event");
  return std::move(ends.future);
}

void event::set() const noexcept { as_event(*room_).change(true); }
void event::reset() const noexcept { as_event(*room_).change(false); }
bool event::is_set() const noexcept { return as_event(*room_).is_set(); }

}  // namespace xf
