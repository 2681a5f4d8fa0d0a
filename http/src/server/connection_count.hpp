#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>

#include <xfuture/http/server.hpp>

#include "http/internal/client_network.hpp"

namespace xf::http::detail {

/// How many connections a server has, in all and for each client. Its loops share it. They ask before they add, so a
/// limit can be passed by one connection for each loop.
class connection_count {
 public:
  explicit connection_count(const server_options& options) noexcept
      : most_(options.max_connections), most_for_one_(options.max_connections_per_client) {}

  bool is_full() const noexcept { return total_.load(std::memory_order_relaxed) >= most_; }
  /// An address that is not IP's has no share.
  bool has_its_share(const net::address& client) const noexcept;

  void add(const net::address& client) noexcept;
  void remove(const net::address& client) noexcept;

 private:
  std::optional<client_network> counted_as(const net::address& client) const noexcept;

  const std::size_t most_;
  const std::size_t most_for_one_;
  std::atomic<std::size_t> total_{0};
  mutable std::mutex mutex_;
  std::map<client_network, std::size_t> by_client_;
};

}  // namespace xf::http::detail
