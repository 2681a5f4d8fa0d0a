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
/// opens no socket: `net`, `tls` and `http` alike. Any address can be listened on. Its listeners and connections may
/// outlive it. Use and destroy it only on the thread that made it.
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

  /// How many ends of connections are open, accepted or not.
  std::size_t open_ends() const noexcept;

 private:
  std::shared_ptr<detail::memory_network> core_;
};

}  // namespace xf::net
