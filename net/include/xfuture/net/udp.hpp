#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include <xfuture/core/bytes.hpp>
#include <xfuture/core/loop.hpp>
#include <xfuture/net/address.hpp>

namespace xf::net {
namespace detail {
class udp_core;
void retain(udp_core& core) noexcept;
void release(udp_core& core) noexcept;
}  // namespace detail

/// One datagram, which owns its contents.
struct packet {
  bytes data;
  address peer;  ///< where it came from, or is to go
};

struct udp_options {
  bool reuse_port = false;         ///< lets other sockets that also ask for it share the port
  bool broadcast = false;          ///< allows sending to a broadcast address
  std::size_t receive_buffer = 0;  ///< how much the system holds before it drops packets; zero takes its default
  std::size_t max_unsent = std::size_t{4} * 1024 * 1024;  ///< a send fails if it and others waiting would pass this
};

/// Sends and receives datagrams, each with one system call. A packet stays with the system until a receive takes it.
///
/// A counted handle for any thread. The socket itself stays on the loop that made it, and dropping the last handle is
/// `close()`. After that, or the loop's stop, operations end `closed`. On a default or moved-from handle, each call
/// throws a `state` error. The calls of one thread take effect in their order.
class udp_socket {
 public:
  udp_socket() noexcept = default;

  bool valid() const noexcept { return static_cast<bool>(core_); }
  /// What it is bound to, with the port that the system chose for port 0.
  address local() const;

  /// Resolves once the system has taken the packet, after all earlier ones. Fails with `range` if it is too large for a
  /// datagram, and with `again` if too much is waiting. A failure spoils no other send. Cancelling withdraws it.
  /// Each waiting packet counts 256 bytes extra against `max_unsent`.
  xfuture<void> send(packet outgoing) const;
  /// Waits for the next packet, which may be empty. Receives are served in order, and cancelling one loses no packet.
  xfuture<packet> receive() const;

  /// Resolves once the address is free. Earlier sends that wait for the system get one second first, and end `closed`
  /// if that is not enough. Cancelling has no effect.
  xfuture<void> close() const;

 private:
  friend struct xf::detail::access;

  explicit udp_socket(xf::detail::counted<detail::udp_core> core) noexcept : core_(std::move(core)) {}

  xf::detail::counted<detail::udp_core> core_;
};

/// Binds on this thread's loop. Throws an error that names the address and the cause, or `state` with no loop.
udp_socket bind_udp(const address& where, const udp_options& options = {});
/// `where` is what `address::parse` reads.
udp_socket bind_udp(std::string_view where, const udp_options& options = {});

}  // namespace xf::net
