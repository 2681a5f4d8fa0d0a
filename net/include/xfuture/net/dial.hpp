#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include <xfuture/net/resolver.hpp>
#include <xfuture/net/stream.hpp>

namespace xf::net {

enum class dial_phase : std::uint8_t {
  dns,
  connect,
  tls,  ///< only in `tls::dial`
};

struct dial_options {
  clock::duration timeout = std::chrono::seconds(30);  ///< for the whole dial
  stream_options stream = {};
  std::optional<net::resolver> resolver = {};  ///< without one, this thread's own, which has the default options
  /// How long an address is given alone, before the next one is tried beside it.
  clock::duration attempt_delay = std::chrono::milliseconds(250);
  /// Called on the dial's loop as each phase begins, the first perhaps inside `dial`, and never after its end. So the
  /// last call tells where a dial failed or was cancelled. What it throws is logged.
  std::function<void(dial_phase)> on_phase = {};
};

/// Connects to `target`, on this thread's loop. Fails with `state` if there is none.
/// Cancelling closes the socket before the future ends.
xfuture<stream> dial(const address& target, const dial_options& options = {});
/// `target` is "NAME:PORT", or what `address::parse` reads. A name's IPv6 and IPv4 addresses race, and the losers are
/// closed before the future ends.
///
/// Both families are asked for at once, and an IPv4 answer waits 50 ms for the IPv6 one. IPv6 goes first, and then the
/// families take turns, each in the name server's order. A failed attempt starts the next at once.
///
/// An unknown name fails with `not_found`, name servers that fail with `io`, and silence with `timeout`. A refused
/// connection is `io`, with the system's `code()`, and a lack of descriptors is `again`. If every address fails, the
/// error is the first that says more than that its family has no route.
xfuture<stream> dial(std::string_view target, const dial_options& options = {});

using dial_callback = unique_function<void(result<stream>)>;

/// The same with a callback, which is called exactly once, on the loop, and never inside this call. What it throws is
/// logged. Throws a `state` error if this thread has no loop, and an `argument` error if `done` is empty.
canceller dial(std::string_view target, const dial_options& options, dial_callback done);

}  // namespace xf::net
