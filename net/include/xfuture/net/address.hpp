#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <xfuture/core/bytes.hpp>
#include <xfuture/core/detail/counted.hpp>

namespace xf::net {
namespace detail {
class native_address;
struct socket_path;
void retain(socket_path& path) noexcept;
void release(socket_path& path) noexcept;
}  // namespace detail

enum class address_family : std::uint8_t {
  none,  ///< a default address, or an end of an in-memory pipe
  ipv4,
  ipv6,
  unix_socket,
};

/// One end of a connection. A plain value that owns its contents.
class address {
 public:
  address() noexcept = default;

  /// Reads "127.0.0.1:80", "[::1]:80", "[fe80::1%eth0]:80", "localhost:80" (which is 127.0.0.1), "unix:PATH" or
  /// "unix:@ABSTRACT". An IPv4 address in IPv6's form becomes a plain one. It looks up no name.
  /// Throws an `argument` error that says what is wrong.
  static address parse(std::string_view text);

  address_family family() const noexcept { return family_; }
  /// The IP address without brackets, or the path of a Unix socket.
  std::string host() const;
  /// Zero for a Unix socket.
  std::uint16_t port() const noexcept { return port_; }
  /// The same IP address with another port.
  address with_port(std::uint16_t port) const noexcept;
  /// The form that `parse` reads, or "memory" for the family `none`.
  std::string text() const;

  friend bool operator==(const address& left, const address& right) noexcept {
    return left.family_ == right.family_ && left.ip_ == right.ip_ && left.port_ == right.port_ &&
           left.scope_ == right.scope_ && left.path() == right.path();
  }

 private:
  friend class address_range;
  friend class detail::native_address;

  std::string_view path() const noexcept;

  xf::detail::counted<detail::socket_path> path_;  // one word, since every connection has an address
  std::array<std::uint8_t, 16> ip_{};
  std::uint32_t scope_ = 0;
  std::uint16_t port_ = 0;
  address_family family_ = address_family::none;
};

}  // namespace xf::net
