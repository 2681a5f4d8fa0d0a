#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include <xfuture/core/semaphore.hpp>

#include "redis/src/dial.hpp"
#include "redis/src/own_thread.hpp"
#include "redis/src/pipeline.hpp"

namespace xf::redis::detail {

/// A connection that serves one user at a time.
struct exclusive_line {
  std::shared_ptr<pipeline> line;
  std::optional<std::int64_t> id = {};  ///< Redis's own for it once it has been asked, or zero if it would not say
};

/// A client's connections on one loop, and only for that loop.
struct loop_connections {
  const loop_handle loop = this_loop();
  std::shared_ptr<pipeline> shared;
  dial_pace pace;
  std::deque<exclusive_line> idle;  // the one that was used last is at the back
};

/// What the handles of a client share. Any thread.
class client_core {
 public:
  explicit client_core(settings server);
  client_core(const client_core&) = delete;
  client_core& operator=(const client_core&) = delete;
  ~client_core();

  const std::shared_ptr<const settings>& server() const noexcept { return server_; }
  /// This thread's loop, or else the client's own.
  loop_handle home();

  // The rest is for a thread that has a loop.

  const std::shared_ptr<loop_connections>& connections();
  /// Valid until the caller next waits.
  pipeline& shared();
  /// One of `max_connections`. The caller keeps the client alive.
  xfuture<permit> take_place();

 private:
  const std::shared_ptr<const settings> server_;
  const std::uint64_t serial_;
  const semaphore places_;
  std::atomic<std::size_t> waiting_{0};

  std::mutex mutex_;
  // A thread has one loop at a time, so a new loop takes the entry of one that has stopped.
  std::map<std::thread::id, std::shared_ptr<loop_connections>> by_thread_;
  std::optional<own_thread> thread_;
};

}  // namespace xf::redis::detail
