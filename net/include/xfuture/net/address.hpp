#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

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
  address(const address& other) noexcept
      : host_(other.host_), scope_(other.scope_), port_(other.port_), family_(other.family_) {
    if (has_path()) retain(*host_.path);
  }
  address(address&& other) noexcept
      : host_(other.host_), scope_(other.scope_), port_(other.port_), family_(other.family_) {
    if (!has_path()) return;
    other.host_ = {};
    other.family_ = address_family::none;
  }
  address& operator=(address other) noexcept {
    std::swap(host_, other.host_);
    std::swap(scope_, other.scope_);
    std::swap(port_, other.port_);
    std::swap(family_, other.family_);
    return *this;
  }
  ~address() {
    if (has_path()) release(*host_.path);
  }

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
    if (left.family_ != right.family_ || left.port_ != right.port_ || left.scope_ != right.scope_) return false;
    return left.has_path() ? left.path() == right.path() : left.host_.ip == right.host_.ip;
  }

 private:
  friend class address_range;
  friend class detail::native_address;

  // Every connection has an address, so the two share their place.
  union ip_or_path {
    std::array<std::uint8_t, 16> ip;
    detail::socket_path* path;  // counted
  };

  static address of_path(std::string_view path);
  bool has_path() const noexcept { return family_ == address_family::unix_socket; }
  std::string_view path() const noexcept;
  /// All zero for a Unix socket.
  const std::array<std::uint8_t, 16>& ip() const noexcept;

  ip_or_path host_{};
  std::uint32_t scope_ = 0;
  std::uint16_t port_ = 0;
  address_family family_ = address_family::none;
};

}  // namespace xf::net
