#pragma once

#include <string>
#include <utility>

#include <xfuture/core/bridge.hpp>
#include <xfuture/core/detail/counted.hpp>

namespace xf::detail {

/// The lock and the lines of waiters behind a channel, a semaphore or an event.
class waiting_room;
void retain(waiting_room& room) noexcept;
void release(waiting_room& room) noexcept;

/// Whether the running task has done so much without waiting that its next operation must go through its loop's queue.
bool budget_spent() noexcept;

/// One pending operation in a waiting room.
class waiter : public list_node<waiter>, public pooled {
 public:
  virtual ~waiter();

  std::string describe() const { return purpose_; }
  virtual bridge_base& out() noexcept = 0;
  /// Reports how the wait ended, outside the room's lock. It may delete the waiter.
  virtual void report(future_state ending) noexcept = 0;

 protected:
  waiter() noexcept = default;

 private:
  friend class waiting_room;

  waiting_room* room_ = nullptr;
  const char* purpose_ = nullptr;
  future_state ending_ = future_state::pending;  // under the room's lock, and pending while it stands in line
};

/// A waiter of the kind `Base` that writes to a promise of `T`.
template <class T, class Base = waiter>
class bridged_waiter : public Base {
 public:
  explicit bridged_waiter(xpromise<T> promise) : out_(this, std::move(promise)) {}

  bridge_base& out() noexcept final { return bridge_access::base_of(out_); }
  void report(future_state ending) noexcept override { out().report(ending); }

 protected:
  bridge<T> out_;
};

}  // namespace xf::detail
