#include <xfuture/core/detail/reactor.hpp>

#include <utility>

namespace xf::detail {

void watch_set::dispatch() noexcept {
  list<reactor_watch> due;
  due.splice(ready);
  while (reactor_watch* watch = due.pop_front()) {
    waiting.push_back(*watch);
    watch->deliver();
  }
}

void reactor_watch::await(readiness condition) noexcept {
  if (awaits(condition)) return;
  awaited_ |= bit(condition);
  if (!linked()) set_.waiting.push_back(*this);
  if ((std::exchange(started_, started_ | bit(condition)) & bit(condition)) == 0) start_wait(condition);
}

void reactor_watch::wait_ended(readiness condition) noexcept {
  started_ &= ~bit(condition);
  mark_ready(condition);
}

void reactor_watch::mark_ready(readiness condition) noexcept {
  if (!awaits(condition) || std::exchange(ready_, ready_ | bit(condition)) != 0) return;
  unlink();
  set_.ready.push_back(*this);
}

void reactor_watch::deliver() noexcept {
  const counted<reactor_watch> kept(this);
  const unsigned due = std::exchange(ready_, 0);
  for (const readiness condition : {readiness::readable, readiness::writable, readiness::broken}) {
    if ((due & bit(condition)) == 0 || observer_ == nullptr) continue;
    awaited_ &= ~bit(condition);
    observer_->on_ready(condition);
  }
}

void reactor_watch::release() noexcept {
  const auto owned = counted<reactor_watch>::adopt(this);
  observer_ = nullptr;
  awaited_ = 0;
  unlink();
  deregister();
}

}  // namespace xf::detail
