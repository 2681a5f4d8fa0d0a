#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <xfuture/net/address.hpp>

namespace xf::net {

/// A set of peers, such as those that are trusted. A plain value.
class address_range {
 public:
  /// Reads "10.0.0.0/8", "fd00::/8", one address such as "::1", or "unix" for every peer on a Unix socket.
  /// Throws an `argument` error that says what is wrong, also if the address has bits past the prefix.
  address_range(std::string_view text);
  address_range(const char* text) : address_range(std::string_view(text)) {}
  address_range(const std::string& text) : address_range(std::string_view(text)) {}

  /// The port and the zone do not count.
  bool contains(const address& peer) const noexcept;

  friend bool operator==(const address_range&, const address_range&) = default;

 private:
  std::array<std::uint8_t, 16> masked(const address& from) const noexcept;

  std::array<std::uint8_t, 16> first_{};
  std::uint8_t prefix_ = 0;
  address_family family_ = address_family::unix_socket;
};

}  // namespace xf::net
