#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "postgres/src/connection.hpp"
#include "postgres/src/telemetry.hpp"

namespace xf::postgres::detail {

class pool_core;

/// A connection and its place in the total, which go back when this is destroyed. Its pool must outlive it.
class lease {
 public:
  lease(pool_core& owner, permit place, std::unique_ptr<connection> link) noexcept
      : owner_(owner), place_(std::move(place)), link_(std::move(link)) {}
  lease(lease&&) noexcept = default;
  lease& operator=(lease&&) = delete;
  ~lease();

  connection& operator*() const noexcept { return *link_; }
  connection* operator->() const noexcept { return link_.get(); }

 private:
  pool_core& owner_;
  permit place_;
  std::unique_ptr<connection> link_;
};

/// What the handles of a pool share. For any thread.
///
/// A call takes one of `max_connections` places, in the order of the calls, and then the connection that was used last,
/// or a new one. It does all its I/O on its own loop.
class pool_core final : public performer {
 public:
  pool_core(std::string_view where, const pool_options& options);
  ~pool_core() override;

  xfuture<result_set> perform(request call) override;
  bool is_transaction() const noexcept override { return false; }

  /// The caller keeps the pool alive.
  xfuture<lease> acquire();

  const pool_options& options() const noexcept { return terms_.options; }
  const pool_metrics& metrics() const noexcept { return metrics_; }

 private:
  friend class lease;
  class waiter;

  struct idle_connection {
    std::unique_ptr<connection> link;
    clock::time_point since;
  };

  xfuture<std::unique_ptr<connection>> connect();
  std::unique_ptr<connection> take_idle();
  void give_back(std::unique_ptr<connection> link) noexcept;
  void close_idle(clock::time_point unused_since) noexcept;

  const target where_;
  const connection_terms terms_;
  const pool_metrics metrics_;
  const semaphore places_;
  std::atomic<std::size_t> waiting_{0};

  std::mutex mutex_;
  std::deque<idle_connection> idle_;  // the one that was used last is at the back
};

}  // namespace xf::postgres::detail
