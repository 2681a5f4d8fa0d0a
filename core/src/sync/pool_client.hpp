#pragma once

#include <memory>

#include <xfuture/core/thread_pool.hpp>

#include "core/src/sync/pool_threads.hpp"

namespace xf::detail {

/// One user of a pool's threads, which can cancel all of its own work: a `thread_pool`, or a loop.
/// Each piece of work counts as an owner until its result has been published. Any thread.
class pool_client {
 public:
  explicit pool_client(std::shared_ptr<pool_threads> shared) noexcept : threads_(std::move(shared)) {
    threads_->enter();
  }
  pool_client(const pool_client&) = delete;
  pool_client& operator=(const pool_client&) = delete;
  virtual ~pool_client() = default;

  pool_threads& threads() const noexcept { return *threads_; }

  /// What `stop` cancels. Each piece of work hooks itself to it.
  cancel_node& stopping() noexcept { return stopping_; }
  /// Cancels the work that has been started. Later work ends `closed`.
  void stop() noexcept { stopping_.request_cancel_now(); }

 private:
  friend void retain(pool_client& client) noexcept;
  friend void release(pool_client& client) noexcept;

  virtual void on_last_release() noexcept { delete this; }

  use_count owners_;
  std::shared_ptr<pool_threads> threads_;
  cancel_node stopping_;
};

}  // namespace xf::detail
