#include "core/internal/operation_queue.hpp"

#include "core/internal/loop_core.hpp"

namespace xf::detail {

bool operation_queue::ask_for_turn() noexcept {
  turn_requested_ = turn_requested_ || loop_.post(*this);
  return turn_requested_;
}

bool operation_queue::push(work& start) noexcept {
  const std::lock_guard guard(mutex_);
  if (!ask_for_turn()) return false;
  waiting_.push_back(start);
  filled_.store(true, std::memory_order_relaxed);
  return true;
}

void operation_queue::take_turn(work& self) noexcept {
  auto& queue = static_cast<operation_queue&>(self);
  {
    const std::lock_guard guard(queue.mutex_);
    queue.turn_requested_ = false;
  }
  queue.start_all();
  queue.listeners_.run();
}

// What an operation launches as a part of its own start does not wait for the operations behind it.
void operation_queue::start_waiting() noexcept {
  if (std::exchange(starting_, true)) return;
  list<work> due;
  {
    const std::lock_guard guard(mutex_);
    due.splice(waiting_);
    filled_.store(false, std::memory_order_relaxed);
  }
  listeners_.collect([&] {
    while (work* start = due.pop_front()) start->run(*start);
  });
  starting_ = false;
}

}  // namespace xf::detail
