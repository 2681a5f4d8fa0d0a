#pragma once

#include <memory>

#include <xfuture/core/clock.hpp>
#include <xfuture/core/detail/descriptor_watch.hpp>

namespace xf::detail {

/// The part of a loop that waits for the kernel.
class poller {
 public:
  poller() = default;
  poller(const poller&) = delete;
  poller& operator=(const poller&) = delete;
  virtual ~poller() = default;

  /// Starts what was queued, and waits at most `limit` for anything to happen. Throws if the poll itself fails.
  virtual void wait(clock::duration limit) = 0;
  /// Makes the calls for what has happened.
  virtual void dispatch() noexcept = 0;
  /// Starts what was queued, without waiting.
  virtual void submit() noexcept = 0;
  /// Ends the present or the next wait. Any thread.
  virtual void wake() noexcept = 0;

  /// One watch at a time for each descriptor.
  virtual descriptor_watch::pointer watch(int descriptor, descriptor_observer& observer) = 0;
};

class loop_core;
class loop_host;

std::unique_ptr<poller> make_asio_poller();
/// One that leaves the waiting to `host`, to which it attaches `guest` for as long as it lives.
std::unique_ptr<poller> make_hosted_poller(loop_host& host, loop_core& guest);
/// Throws an `unsupported` error that says why, if the build or the kernel cannot provide it.
std::unique_ptr<poller> make_uring_poller();

}  // namespace xf::detail
