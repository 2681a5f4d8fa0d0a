#include "core/internal/timers.hpp"

#include <algorithm>

#include "core/internal/loop_core.hpp"

namespace xf::detail {

void timer::arm(clock::time_point deadline) {
  disarm();
  loop_core::current("timeout").timers().add(*this, deadline);
}

void timer::disarm() noexcept {
  if (heap_ != nullptr) heap_->remove(*this);
}

void timer_heap::add(timer& added, clock::time_point deadline) {
  entries_.push_back({deadline, next_sequence_++, &added});
  added.heap_ = this;
  place(entries_.back(), entries_.size() - 1);
}

void timer_heap::remove(timer& removed) noexcept {
  removed.heap_ = nullptr;
  const entry last = entries_.back();
  entries_.pop_back();
  if (last.owner != &removed) place(last, removed.index_);
}

void timer_heap::place(entry moved, std::size_t hole) noexcept {
  const auto fill = [&](const entry& with) {
    entries_[hole] = with;
    return std::exchange(with.owner->index_, hole);
  };
  while (hole != 0 && moved.before(entries_[(hole - 1) / 2])) hole = fill(entries_[(hole - 1) / 2]);
  for (std::size_t child = (2 * hole) + 1; child < entries_.size(); child = (2 * hole) + 1) {
    if (child + 1 < entries_.size() && entries_[child + 1].before(entries_[child])) ++child;
    if (!entries_[child].before(moved)) break;
    hole = fill(entries_[child]);
  }
  fill(moved);
}

void timer_heap::fire_due(clock::time_point now) noexcept {
  const std::uint64_t first_new = next_sequence_;
  while (!entries_.empty() && entries_[0].deadline <= now && entries_[0].sequence < first_new) {
    timer& due = *entries_[0].owner;
    remove(due);
    due.on_time();
  }
}

void timer_wheel::place(coarse_timer& timer) noexcept {
  timer.unlink();
  if (timer.due_tick_ > tick_of(clock::never)) return never_due_.push_back(timer);
  const std::int64_t tick = std::clamp(timer.due_tick_, tick_ + 1, tick_ + slot_count - 1);
  slot(tick).push_back(timer);
  next_tick_ = std::min(next_tick_, tick);
}

bool timer_wheel::has_timers(bool counts_background) noexcept {
  if (next_tick_ == no_tick) return false;
  for (list<coarse_timer>& timers : slots_) {
    for (const coarse_timer& timer : timers) {
      if (counts_background || !timer.background_) return true;
    }
  }
  return false;
}

void timer_wheel::fire_due(clock::time_point now) noexcept {
  const std::int64_t present = tick_of(now);
  if (present < next_tick_) {
    tick_ = present;
    return;
  }

  list<coarse_timer> reached;
  for (std::int64_t tick = next_tick_; tick <= std::min(present, tick_ + slot_count); ++tick) {
    reached.splice(slot(tick));
  }
  tick_ = present;
  next_tick_ = no_tick;
  for (std::int64_t tick = present + 1; tick < present + slot_count && next_tick_ == no_tick; ++tick) {
    if (!slot(tick).empty()) next_tick_ = tick;
  }

  while (coarse_timer* timer = reached.pop_front()) {
    if (timer->due_tick_ <= present) {
      timer->on_time_(*timer);
    } else {
      place(*timer);
    }
  }
}

}  // namespace xf::detail
