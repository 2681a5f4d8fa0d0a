#pragma once

#include <string_view>

#include <xfuture/net/dial.hpp>
#include <xfuture/net/listener.hpp>

#include "core/internal/descriptor.hpp"

namespace xf::detail {

/// Where a loop dials and listens: the system's network, unless the loop has been given another.
class network {
 public:
  /// That of this thread's loop.
  static network& current() noexcept;

  /// One attempt at one address. It may throw, and `net::dial` then fails.
  virtual xfuture<net::stream> dial(const net::address& target, const net::dial_options& options) = 0;
  virtual net::listener listen(const net::address& where, const net::listen_options& options) = 0;
  /// A socket for the family of `where`, not yet bound. Throws an error that names `action`.
  virtual descriptor open_udp_socket(std::string_view action, const net::address& where) = 0;

 protected:
  network() = default;
  ~network() = default;
};

}  // namespace xf::detail
