#pragma once

#include <atomic>
#include <cstdint>
#include <source_location>
#include <string_view>

#include <xfuture/core/future.hpp>

namespace xf::detail {

/// One call of `wait()` or `get()` that found its future pending.
struct blocked_call {
  bool decided() const noexcept { return outcome.load(std::memory_order_acquire) != wait_status::timeout; }

  state_base& awaited;
  clock::time_point deadline;
  bool has_token;
  std::atomic<wait_status> outcome{wait_status::timeout};
};

/// An owner passes a request to cancel itself on to the future, and a bystander does not.
enum class waiter_role : std::uint8_t { bystander, owner };

/// How the calling code waits: a plain thread sleeps, the thread of an idle loop drives that loop, and a job suspends.
class wait_strategy {
 public:
  /// Throws a `state` error if waiting here would stall other work.
  virtual wait_status wait(const any_future& pending, clock::time_point deadline, const token& stop, waiter_role caller,
                           std::source_location where) = 0;

 protected:
  wait_strategy() = default;
  ~wait_strategy() = default;
};

/// A strategy that keeps the thread inside the call.
class blocker : public wait_strategy {
 public:
  wait_status wait(const any_future& pending, clock::time_point deadline, const token& stop, waiter_role caller,
                   std::source_location where) final;

  virtual void check_may_block() const = 0;
  /// Returns when the call is decided or its deadline has passed.
  virtual void block(const blocked_call& call) = 0;
  /// Says that the call has been decided. Any thread.
  virtual void unblock() noexcept = 0;

 protected:
  blocker() = default;
  ~blocker() = default;
};

/// The `notify` of the watch that a blocked call has on its future. That watch owns nothing.
void wake_blocked_call(watch& listener) noexcept;

[[noreturn]] void refuse_to_block(std::string_view where);
[[noreturn]] void refuse_to_suspend();

}  // namespace xf::detail
