#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <xfuture/net.hpp>

// To hold a kind of stream to the conformance suite, link xfuture_stream_suite and define `transports()`.
namespace xf::net::test {

using stream_pair = std::pair<stream, stream>;

struct transport_kind {
  std::string name;
  /// Two connected streams on this thread's loop, each with these options.
  std::function<xfuture<stream_pair>(const stream_options&)> connect;
  /// False if the peer cannot tell an abort from a clean end, as on a Unix socket.
  bool shows_abort = true;
  /// True if it uses no socket, so that it can be tested in virtual time.
  bool in_memory = false;
  /// False if it notices a reset only by reading or sending, as a `net::transport` without `wait_for_reset` does.
  bool sees_reset_while_idle = true;
};

std::vector<transport_kind> transports();

}  // namespace xf::net::test
