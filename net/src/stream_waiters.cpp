#include "net/src/stream_waiters.hpp"

namespace xf::net::detail {

// A report runs listeners, which may start further operations on this stream.
void stream_waiters::update() noexcept {
  stale_ = true;
  if (std::exchange(updating_, true)) return;
  while (std::exchange(stale_, false)) {
    while (!sends.empty() && sends.front()->advance()) {
    }
    while (!receives.empty() && receives.front()->advance()) {
    }
    queue unasked;
    unasked.splice(conditions);
    while (stream_waiter* waiter = unasked.pop_front()) {
      conditions.push_back(*waiter);
      waiter->advance();
    }
  }
  if (!sends.empty() || !conditions.empty()) core_.notify_when_sent();
  updating_ = false;
}

}  // namespace xf::net::detail
