#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <xfuture/core/clock.hpp>
#include <xfuture/net/address.hpp>

namespace xf::net {
namespace detail {
class memory_network;
}

/// The defaults make a perfect network. Times are from zero to a day, and chances from 0 to 1.
struct test_network_options {
  std::uint64_t seed = 0;                        ///< decides everything below that is left to chance
  clock::duration delay = {};                    ///< of a dial, and of whatever one end sends to the other
  clock::duration jitter = {};                   ///< each delay is longer by up to this, though bytes keep their order
  std::size_t max_read = 0;                      ///< unless zero, bytes arrive in pieces of 1 to this many
  std::size_t window = std::size_t{256} * 1024;  ///< how much one end can send before the other's stream reads any
  double refusal_chance = 0;                     ///< that a dial is refused although something listens
  double reset_chance = 0;                       ///< that a write gets only partly through, and resets its connection
};

/// A network in memory, made for an `xf::test_loop`. While it exists, whatever listens or dials on its loop uses it and
/// opens no socket: `net`, `tls` and `http` alike. Its listeners and connections may outlive it. Use and destroy it
/// only on the thread that made it.
///
/// Any IP address or Unix path can be listened on, and a wildcard listener gets the dials to every address with its
/// port. Only localhost and a resolver's own `hosts` have addresses. An adopted descriptor, and a server on the loops
/// of an `xf::runtime`, still use the system. Binding a UDP socket throws `unsupported`.
///
/// Its streams pass the same conformance suite as sockets, and end as Linux's TCP does. Closing with bytes unread
/// resets the peer, sending to a peer that has closed brings a reset, and bytes that came before a reset are still
/// delivered. A dial to a frozen address or a full backlog tries again after 1 s, then waits twice as long each time,
/// and gives up after 127 s.
class test_network {
 public:
  /// On this thread's loop. Throws a `state` error if there is none or it has a network, and `argument` for bad
  /// options.
  explicit test_network(const test_network_options& options = {});
  ~test_network();

  test_network(const test_network&) = delete;
  test_network& operator=(const test_network&) = delete;

  // `server` is an address that is dialled, or a wildcard such as 0.0.0.0:80 for all that it would listen on.

  /// Pulls the cable: dials to `server` get no answer, and its connections carry nothing either way.
  void freeze(const address& server);
  /// Undoes a `freeze` of the same address. Nothing that was sent meanwhile is lost.
  void thaw(const address& server);
  /// Resets the connections to `server`, at both ends.
  void reset(const address& server);

  /// How many ends of connections are open, accepted or not. Each connection has two.
  std::size_t open_ends() const noexcept;

 private:
  std::shared_ptr<detail::memory_network> core_;
};

}  // namespace xf::net
