#pragma once

#include <cstddef>

#include <xfuture/core/function.hpp>
#include <xfuture/net/listener.hpp>

namespace xf::net {

struct serve_options {
  std::size_t max_connections = 100'000;  ///< past this, new connections wait in the system's backlog
};

/// Calls `handler` as a task of its own for each connection, on this thread's loop, and owns it until all have ended.
/// A handler's failure disturbs no other, and is logged: as `info` if it is of the kind `io`, `timeout` or `closed`,
/// which any peer can cause, and otherwise as `error`. Once the listener is closed and the handlers have ended, it
/// resolves. Cancelling stops accepting, cancels the handlers, and waits for them.
/// Fails with `argument` if `source` or `handler` is empty, or `max_connections` is zero.
xfuture<void> serve(listener source, unique_function<xfuture<void>(stream)> handler, serve_options options = {});

}  // namespace xf::net
