#pragma once

#include <cstdint>
#include <memory>

#include <xfuture/core/clock.hpp>

namespace xf::detail {

enum class readiness : std::uint8_t {
  readable,
  writable,
  broken,  ///< an error or a hang-up, which also ends the other two waits
};

class descriptor_observer {
 public:
  /// May be spurious.
  virtual void on_ready(readiness condition) noexcept = 0;

 protected:
  descriptor_observer() = default;
  ~descriptor_observer() = default;
};

/// Tells an observer when a descriptor that it does not own is ready. Only for the loop's thread.
/// Once its pointer is reset there are no more calls, and the descriptor may be closed.
class descriptor_watch {
 public:
  struct releaser {
    void operator()(descriptor_watch* watch) const noexcept { watch->release(); }
  };
  using pointer = std::unique_ptr<descriptor_watch, releaser>;

  /// Asks for one call, on a later turn, when `condition` holds. Asking again before that changes nothing.
  virtual void await(readiness condition) noexcept = 0;

 protected:
  descriptor_watch() = default;
  ~descriptor_watch() = default;

 private:
  virtual void release() noexcept = 0;
};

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
/// One whose events all show on a single descriptor, which it has `host` watch for as long as it lives.
std::unique_ptr<poller> make_hosted_poller(loop_host& host, loop_core& guest);
/// Throws an `unsupported` error that says why, if the build or the kernel cannot provide it.
std::unique_ptr<poller> make_uring_poller();

}  // namespace xf::detail
