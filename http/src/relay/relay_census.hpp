#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include <xfuture/http/tcp_relay.hpp>

#include "http/internal/client_network.hpp"

namespace xf::http::detail {

/// The connections of a relay and of those that it has succeeded, whose limits may have been others. Any thread.
class relay_census {
 public:
  enum class verdict : std::uint8_t { admitted, too_many, too_many_of_the_client };

  /// Counts the connection if it is admitted.
  verdict admit(const net::address& client, const tcp_relay_options& limits) {
    const std::lock_guard guard(mutex_);
    if (total_ >= limits.max_connections) return verdict::too_many;
    if (limits.max_connections_per_client != 0 && by_client_.of(client) >= limits.max_connections_per_client) {
      return verdict::too_many_of_the_client;
    }
    by_client_.add(client);
    ++total_;
    return verdict::admitted;
  }

  void remove(const net::address& client) noexcept {
    const std::lock_guard guard(mutex_);
    --total_;
    by_client_.remove(client);
  }

 private:
  std::mutex mutex_;
  std::size_t total_ = 0;
  client_counts by_client_;
};

}  // namespace xf::http::detail
