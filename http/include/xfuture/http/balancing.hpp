#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include <xfuture/core/clock.hpp>

// What the reverse proxy and the TCP relay share.
namespace xf::http {

/// How an upstream is chosen. The hashes give the same choice in every process, and when an upstream comes or goes,
/// only the clients that it gains or loses move. They depend on the upstreams' addresses and weights, and not on their
/// order. All threads share the counts. If every upstream and every backup is paused or down, all are asked anyway.
enum class balancing : std::uint8_t {
  round_robin,
  fewest_in_flight,  ///< a request counts until its answer's body, or its tunnel, has ended
  client_hash,       ///< by the client's IPv4 address or IPv6 /64; those who have neither take turns
  cookie_hash,       ///< by a cookie's value; not for a relay
};

/// How to ask each upstream whether it is well. Each check makes a new connection. Times and `fails` must be positive.
/// The log has a line for each upstream that goes down or comes back.
///
/// Each round looks up the upstreams' names, as their time to live allows. Each address becomes an upstream with the
/// name's weight, and is checked before it gets a request. One IPv4 and one IPv6 address count as one host. If a lookup
/// fails, the last addresses stay.
struct health_check {
  /// Such as "/healthz", from the upstream's root. A GET of it must give a 2xx or a 3xx. If it is empty, the upstream
  /// only has to take the connection. The GET has the user and the password of the upstream's URL.
  std::string path = {};
  std::string host = {};  ///< for the `Host` field of that GET; if empty, the upstream's own
  clock::duration interval = std::chrono::seconds(5);
  clock::duration timeout = std::chrono::seconds(2);
  unsigned fails = 1;  ///< so many in a row take an upstream out, and one that passes brings it back
};

/// An upstream, as it is written in its list, and its share of the work, from 1 to 100.
struct upstream_weight {
  std::string upstream;
  unsigned weight = 1;
};

}  // namespace xf::http
