#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>

#include "net/internal/native_address.hpp"

namespace xf::http::detail {

/// The address's family, and then its leading bytes in the order of the wire.
using client_network = std::array<std::uint8_t, 9>;

/// What a limit takes for one client: an IPv4 address, or the /64 of an IPv6 one, since whoever has one address of it
/// has them all. Nothing for an address that is not IP's.
inline std::optional<client_network> network_of(const net::address& client) noexcept {
  const bool is_ipv4 = client.family() == net::address_family::ipv4;
  if (!is_ipv4 && client.family() != net::address_family::ipv6) return std::nullopt;
  client_network network{static_cast<std::uint8_t>(client.family())};
  std::copy_n(net::detail::native_address::ip_of(client).begin(), is_ipv4 ? 4 : 8, network.begin() + 1);
  return network;
}

/// How many connections each client has. An address that is not IP's never has any. One thread at a time.
class client_counts {
 public:
  std::size_t of(const net::address& client) const noexcept {
    const std::optional<client_network> network = network_of(client);
    const auto found = network ? counts_.find(*network) : counts_.end();
    return found != counts_.end() ? found->second : 0;
  }
  void add(const net::address& client) {
    if (const std::optional<client_network> network = network_of(client)) ++counts_[*network];
  }
  void remove(const net::address& client) noexcept {
    const std::optional<client_network> network = network_of(client);
    const auto found = network ? counts_.find(*network) : counts_.end();
    if (found != counts_.end() && --found->second == 0) counts_.erase(found);
  }

 private:
  std::map<client_network, std::size_t> counts_;
};

}  // namespace xf::http::detail
