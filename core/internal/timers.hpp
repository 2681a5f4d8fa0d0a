#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <xfuture/core/detail/list.hpp>
#include <xfuture/core/detail/timer.hpp>

namespace xf::detail {

/// A loop's precise timers. Equal deadlines fire in the order they were armed.
class timer_heap {
 public:
  void add(timer& added, clock::time_point deadline);
  void remove(timer& removed) noexcept;

  clock::time_point next_deadline() const noexcept { return entries_.empty() ? clock::never : entries_[0].deadline; }
  /// A timer that is armed meanwhile waits for the next call.
  void fire_due(clock::time_point now) noexcept;

 private:
  struct entry {
    clock::time_point deadline;
    std::uint64_t sequence;
    timer* owner;

    bool before(const entry& other) const noexcept {
      return deadline != other.deadline ? deadline < other.deadline : sequence < other.sequence;
    }
  };

  void place(entry moved, std::size_t hole) noexcept;

  std::vector<entry> entries_;
  std::uint64_t next_sequence_ = 0;
};

/// A time limit that is usually moved or dropped before it passes. It may fire about 35 ms late.
class coarse_timer : public list_node<coarse_timer> {
 public:
  using hook = void (*)(coarse_timer& self) noexcept;

  explicit coarse_timer(hook callback) noexcept : on_time_(callback) {}
  ~coarse_timer() { disarm(); }

  bool armed() const noexcept { return linked(); }
  void disarm() noexcept { unlink(); }
  /// Only while it is armed.
  clock::time_point deadline() const noexcept {
    return clock::time_point(clock::duration((due_tick_ - 1) << tick_bits));
  }
  /// A timer in the background fires while its loop runs, but is no reason to keep the loop running.
  void set_background(bool background) noexcept { background_ = background; }
  bool in_background() const noexcept { return background_; }

 private:
  friend class timer_wheel;

  static constexpr int tick_bits = 24;

  hook on_time_;
  std::int64_t due_tick_ : 63 = 0;  // every connection has a timer or two, so the flag shares this word
  bool background_ : 1 = false;
};

/// A loop's coarse timers. Putting one off is a single store: it moves only when the wheel reaches its old slot.
class timer_wheel {
 public:
  explicit timer_wheel(clock::time_point now) noexcept : tick_(tick_of(now)) {}

  /// Replaces any earlier deadline.
  void arm(coarse_timer& timer, clock::time_point deadline) noexcept {
    const std::int64_t due = tick_of(deadline) + 1;
    const bool put_off = timer.armed() && due >= timer.due_tick_;
    timer.due_tick_ = due & (INT64_MAX >> 1);  // no tick is larger, and g++ wants to be shown that
    if (!put_off) place(timer);
  }

  /// May be earlier than any timer is due.
  clock::time_point next_deadline() const noexcept {
    return next_tick_ == no_tick ? clock::never : clock::time_point(clock::duration(next_tick_ << tick_bits));
  }
  /// Whether any timer is really armed. It looks at every slot, so ask only when the loop has nothing else to do.
  bool has_timers(bool counts_background) noexcept;
  void fire_due(clock::time_point now) noexcept;

 private:
  static constexpr int tick_bits = coarse_timer::tick_bits;
  static constexpr std::int64_t slot_count = 1024;
  static constexpr std::int64_t no_tick = INT64_MAX;

  static std::int64_t tick_of(clock::time_point time) noexcept { return time.time_since_epoch().count() >> tick_bits; }
  list<coarse_timer>& slot(std::int64_t tick) noexcept { return slots_[static_cast<std::size_t>(tick % slot_count)]; }
  void place(coarse_timer& timer) noexcept;

  std::int64_t tick_;  // every slot up to this one has been emptied
  std::int64_t next_tick_ = no_tick;
  std::array<list<coarse_timer>, slot_count> slots_;
  list<coarse_timer> never_due_;  // off the wheel, where they would hide a stall and keep virtual time jumping
};

}  // namespace xf::detail
