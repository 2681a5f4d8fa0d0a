#include "net/src/stream_waiters.hpp"

namespace xf::net::detail {

// A waiter leaves its queue before its report runs any listener, so the queues are whole whenever one does.
void stream_waiters::update() noexcept {
  while (!sends.empty() && sends.front()->advance()) {
  }
  while (!receives.empty()) {
    // An earlier wait for bytes sees them before a later receive takes them.
    if (!conditions.empty()) check_conditions_before(receives.front()->number);
    if (receives.empty() || !receives.front()->advance()) break;
  }
  if (!conditions.empty()) check_conditions_before(added_);
  if (!sends.empty() || !conditions.empty()) core_.notify_when_sent();
}

void stream_waiters::check_conditions_before(std::uint64_t number) noexcept {
  queue unasked;
  unasked.splice(conditions);
  while (stream_waiter* waiter = unasked.pop_front()) {
    conditions.push_back(*waiter);
    if (waiter->number < number) waiter->advance();
  }
}

}  // namespace xf::net::detail
