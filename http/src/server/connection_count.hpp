#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <new>

#include <xfuture/http/server.hpp>

#include "http/internal/client_network.hpp"

namespace xf::http::detail {

/// How many connections a server has, in all and for each client. Its loops share it. They ask before they add, so a
/// limit can be passed by one connection for each loop.
class connection_count {
 public:
  explicit connection_count(const server_options& options) noexcept { set_limits(options); }

  void set_limits(const server_options& options) noexcept {
    most_ = options.max_connections;
    most_for_one_ = options.max_connections_per_client;
  }

  bool is_full() const noexcept { return total_.load(std::memory_order_relaxed) >= most_; }
  /// An address that is not IP's has no share.
  bool has_its_share(const net::address& client) const noexcept {
    const std::size_t most = most_for_one_;
    if (most == 0) return false;
    const std::lock_guard guard(mutex_);
    return by_client_.of(client) >= most;
  }

  void add() noexcept { total_.fetch_add(1, std::memory_order_relaxed); }
  void remove() noexcept { total_.fetch_sub(1, std::memory_order_relaxed); }
  /// Only while there is a limit for each client.
  void add_client(const net::address& client) noexcept {
    const std::lock_guard guard(mutex_);
    try {
      by_client_.add(client);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): this client may have one more
    }
  }
  void remove_client(const net::address& client) noexcept {
    const std::lock_guard guard(mutex_);
    by_client_.remove(client);
  }

 private:
  std::atomic<std::size_t> most_{0};
  std::atomic<std::size_t> most_for_one_{0};
  std::atomic<std::size_t> total_{0};
  mutable std::mutex mutex_;
  client_counts by_client_;
};

}  // namespace xf::http::detail
