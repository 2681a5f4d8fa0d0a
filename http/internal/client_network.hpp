#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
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

}  // namespace xf::http::detail
