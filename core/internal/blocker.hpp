#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include <xfuture/core/future.hpp>

namespace xf::detail {

/// One call of `wait()` or `get()` that found its future pending.
struct blocked_call {
  /// An owner passes a request to cancel itself on to the future, and a bystander does not.
  enum class role : std::uint8_t { bystander, owner };

  bool decided() const noexcept { return outcome.load(std::memory_order_acquire) != wait_status::timeout; }

  state_base& awaited;
  clock::time_point deadline;
  role caller;
  std::atomic<wait_status> outcome{wait_status::timeout};
};

/// How the calling code waits: a plain thread sleeps, and the thread of an idle loop drives that loop.
class blocker {
 public:
  /// Throws a `state` error if waiting here would stall other work.
  virtual void check_may_block() const = 0;
  /// Returns when the call is decided or its deadline has passed.
  virtual void block(const blocked_call& call) = 0;
  /// Says that the call has been decided. Any thread.
  virtual void unblock() noexcept = 0;

 protected:
  blocker() = default;
  ~blocker() = default;
};

[[noreturn]] void refuse_to_block(std::string_view where);

}  // namespace xf::detail
