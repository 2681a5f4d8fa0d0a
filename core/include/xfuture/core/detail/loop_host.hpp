#pragma once

#include <xfuture/core/clock.hpp>
#include <xfuture/core/detail/counted.hpp>
#include <xfuture/core/detail/descriptor_watch.hpp>

namespace xf::detail {

class loop_core;
struct watch_set;

/// Someone else's event loop, on which a loop of ours lives.
class loop_host {
 public:
  loop_host() = default;
  loop_host(const loop_host&) = delete;
  loop_host& operator=(const loop_host&) = delete;
  virtual ~loop_host() = default;

  /// The host gives `guest` a turn whenever one of `watches` is ready. Both are valid until `detach`.
  virtual void attach(loop_core& guest, watch_set& watches) = 0;
  virtual void detach() noexcept = 0;
  /// Adds a watch to those. Throws a `std::system_error` if it cannot.
  virtual descriptor_watch::pointer watch(int descriptor, descriptor_observer& observer) = 0;
  /// Asks for a call of `take_hosted_turn`. Any thread.
  virtual void request_turn() noexcept = 0;
  /// Ends the futures that only the host could, since it does not run while the guest stops.
  virtual void end_operations() noexcept = 0;

 private:
  friend void retain(loop_host& host) noexcept;
  friend void release(loop_host& host) noexcept;

  use_count handles_;
};

struct host_plan {
  clock::duration wait;  ///< the next turn is due after this, or when a watch is ready
  bool busy;             ///< if not, the host may stop running before either
};

/// One turn that never waits. Throws a `state` error on any thread but the loop's.
host_plan take_hosted_turn(loop_core& core);

}  // namespace xf::detail
