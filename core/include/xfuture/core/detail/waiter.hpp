#pragma once

#include <string>
#include <utility>

#include <xfuture/core/bridge.hpp>
#include <xfuture/core/detail/counted.hpp>

namespace xf::detail {

/// Something that stands in a `wait_queue`.
class waiter : public list_node<waiter> {
 public:
  /// If its future has been asked to cancel, leaves the queue without taking anything, and returns true.
  virtual bool leave_if_cancelled() noexcept { return false; }

 protected:
  waiter() = default;
  ~waiter() = default;
};

/// The lock around the queues of a channel, a semaphore or an event.
class monitor;
void retain(monitor& shared) noexcept;
void release(monitor& shared) noexcept;

/// Whether the running task has done so much without waiting that its next operation must go through its loop's queue.
bool budget_spent() noexcept;

/// A pending operation on a `monitor`.
class monitor_waiter : public waiter, public pooled {
 public:
  virtual ~monitor_waiter();

  std::string describe() const { return purpose_; }
  virtual bridge_base& out() noexcept = 0;
  /// Reports how the wait ended, outside the monitor's lock. It may delete the waiter.
  virtual void report(future_state ending) noexcept = 0;

  bool leave_if_cancelled() noexcept final;

 protected:
  monitor_waiter() noexcept = default;

 private:
  friend class monitor;

  monitor* monitor_ = nullptr;
  const char* purpose_ = nullptr;
  future_state ending_ = future_state::pending;  // under the monitor's lock, and pending until its wait ends
};

/// A waiter of the kind `Base` that ends a future of `T`: its own, or that of `promise`.
template <class T, class Base = monitor_waiter>
class bridged_waiter : public Base {
 public:
  bridged_waiter() : out_(this) {}
  explicit bridged_waiter(xpromise<T> promise) : out_(this, std::move(promise)) {}

  xfuture<T> future() noexcept { return out_.future(); }
  bridge_base& out() noexcept final { return bridge_access::base_of(out_); }
  void report(future_state ending) noexcept override { out().report(ending); }

 protected:
  bridge<T> out_;
};

}  // namespace xf::detail
