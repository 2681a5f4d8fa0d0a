#pragma once

#include <sys/socket.h>

#include <string_view>

#include <xfuture/core/error.hpp>
#include <xfuture/net/address.hpp>

namespace xf::net::detail {

/// An address as the system calls take and give it.
class native_address {
 public:
  /// Room for a system call to fill.
  native_address() noexcept = default;
  explicit native_address(const address& from) noexcept;

  static address local_end_of(int socket);
  /// In the order of the wire. IPv4 has the first four.
  static const std::array<std::uint8_t, 16>& ip_of(const address& from) noexcept { return from.ip(); }

  sockaddr* data() noexcept { return reinterpret_cast<sockaddr*>(&storage_); }
  socklen_t& size() noexcept { return size_; }
  int family() const noexcept { return storage_.ss_family; }
  /// An IPv4 peer of an IPv6 socket is given as IPv4.
  address to_address() const;

 private:
  sockaddr_storage storage_{};
  socklen_t size_ = sizeof(storage_);
};

/// An error such as "dial 127.0.0.1:80: Connection refused".
error error_at(std::string_view action, const address& where, int errno_value) noexcept;
error error_at(std::string_view action, const address& where, error_kind kind, std::string_view reason) noexcept;
/// Its message without the operation, for an error that names another. Valid while `failure` is.
std::string_view reason_of(const error& failure) noexcept;

}  // namespace xf::net::detail
