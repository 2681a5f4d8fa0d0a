#pragma once

#include <xfuture/core/loop.hpp>

namespace xf {

struct test_loop_options {
  /// Sends every await, and every operation that could have finished at once, through the queue. That exposes code
  /// that works only because something happened to be ready.
  bool strict = false;
  loop_options loop = {};
};

/// A loop with virtual time, which `xf::clock` shows on its thread until it stops. Time stands still while any task can
/// run or pool or file work is outstanding, and then jumps to the next deadline. It does not wait for real sockets or
/// for other threads: use `net::test_network` for connections.
///
/// A task that yields for ever stops the clock. Pool or file work that the loop's thread has started must not wait for
/// a timer of the loop, which would never fire. The time limits of streams and servers are coarse, as on any loop: they
/// never pass early, but may be some milliseconds late. When the loop looks for a wait that can never end, pipes and a
/// test network count as nothing that could end it.
class test_loop : public loop {
 public:
  explicit test_loop(const test_loop_options& options = {});

  /// The virtual time since it was made. Only on its own thread, before it stops.
  clock::duration elapsed() const noexcept { return clock::now() - start_; }
  /// Runs the loop until that much virtual time has passed.
  void advance(clock::duration time);

 private:
  clock::time_point start_ = clock::now();
};

}  // namespace xf
