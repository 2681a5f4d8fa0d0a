#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include <xfuture/net/stream.hpp>

namespace xf::net {
namespace detail {
class listener_core;
void retain(listener_core& core) noexcept;
void release(listener_core& core) noexcept;
}  // namespace detail

struct listen_options {
  int backlog = 4096;       ///< how many connections the system holds until they are accepted, up to its somaxconn
  bool reuse_port = false;  ///< lets other listeners that also ask for it share the port
  stream_options stream = {};
};

/// Accepts connections, whose streams are on the listener's loop. Out of descriptors, it leaves connections in the
/// backlog, tries again every 50 ms, and logs a warning every 10 s.
///
/// A counted handle for any thread. Dropping the last handle is `close()`. After that, or the loop's stop, operations
/// end `closed`. On a default or moved-from handle, each call throws a `state` error.
/// The calls of one thread take effect in their order.
class listener {
 public:
  listener() noexcept = default;

  bool valid() const noexcept { return static_cast<bool>(core_); }
  /// What it is bound to, with the port that the system chose for port 0.
  address local() const;

  /// Waits for the next connection. Accepts are served in order, and cancelling one loses no connection.
  xfuture<stream> accept() const;
  /// Resolves when `try_accept` would give a stream, and takes nothing. Cancelling only ends the wait.
  xfuture<void> wait_acceptable() const;
  /// The next connection, if there is one now. Only for the listener's loop: it throws a `state` error elsewhere.
  std::optional<stream> try_accept() const;

  /// Resolves once the address is free. Streams that were accepted go on. Cancelling has no effect.
  xfuture<void> close() const;

 private:
  friend struct xf::detail::access;

  explicit listener(xf::detail::counted<detail::listener_core> core) noexcept : core_(std::move(core)) {}

  xf::detail::counted<detail::listener_core> core_;
};

/// Listens on this thread's loop. Throws an error that names the address and the cause, or `state` with no loop.
/// A Unix socket's file is replaced if nothing listens on it, and removed on closing.
/// [::] takes IPv4 too by Linux's default. If this process also listens on 0.0.0.0 with the same port, whether before
/// or after, that listener gets IPv4.
listener listen(const address& where, const listen_options& options = {});
/// `where` is what `address::parse` reads.
listener listen(std::string_view where, const listen_options& options = {});
/// Takes over a socket that is already listening, and closes it even if this throws.
listener adopt_listener(int descriptor, const listen_options& options = {});

}  // namespace xf::net
