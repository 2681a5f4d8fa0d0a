#pragma once

#include <cstdint>
#include <map>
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
    const std::optional<client_network> network = network_of(client);
    const std::lock_guard guard(mutex_);
    if (total_ >= limits.max_connections) return verdict::too_many;
    if (network) {
      std::size_t& own = by_client_[*network];
      if (limits.max_connections_per_client != 0 && own >= limits.max_connections_per_client) {
        return verdict::too_many_of_the_client;
      }
      ++own;
    }
    ++total_;
    return verdict::admitted;
  }

  void remove(const net::address& client) noexcept {
    const std::optional<client_network> network = network_of(client);
    const std::lock_guard guard(mutex_);
    --total_;
    const auto found = network ? by_client_.find(*network) : by_client_.end();
    if (found != by_client_.end() && --found->second == 0) by_client_.erase(found);
  }

 private:
  std::mutex mutex_;
  std::size_t total_ = 0;
  std::map<client_network, std::size_t> by_client_;
};

}  // namespace xf::http::detail
