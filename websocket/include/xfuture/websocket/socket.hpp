#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <xfuture/core/loop.hpp>
#include <xfuture/net/address.hpp>
#include <xfuture/websocket/message.hpp>

namespace xf::websocket {
namespace detail {
class socket_core;
void retain(socket_core& core) noexcept;
void release(socket_core& core) noexcept;

inline constexpr std::size_t default_max_message = std::size_t{16} * 1024 * 1024;
}  // namespace detail

/// Whether to negotiate permessage-deflate.
///
/// `per_message` uses state that the thread shares, and leaves a message plain if that is under 128 bytes or would not
/// shrink. While memory is short, sends are not compressed, and a `with_context` socket frees its compressor.
///
/// The sockets of a loop together inflate and compress 256 KiB at a time, and then let its other work run. Past that
/// each still does 4 KiB, so a small message never waits for the large ones of others.
enum class compression : std::uint8_t {
  off,
  per_message,   ///< each message by itself, so an idle socket holds no compressor
  with_context,  ///< messages may refer to earlier ones, which costs each socket about 300 KB
};

/// Why a socket closed: the first close frame that either side sent.
struct close_status {
  int code = 0;  ///< 1005 if the frame had no code, and 1006 if the connection ended without one
  std::string reason;

  friend bool operator==(const close_status&, const close_status&) = default;
};

/// Either end of a WebSocket. It answers pings, sends its own, and completes the closing handshake by itself.
///
/// A counted handle for any thread. The socket stays on the loop that made it, and dropping the last handle is
/// `close()`. After the loop's stop, operations end `closed`. On a default or moved-from handle each call throws
/// `state`. A pending operation counts as a handle. The calls of one thread, its publications among them, take effect
/// in their order.
///
/// While the peer is held back because nobody receives, its pings and its close frame wait behind its messages. The
/// socket goes on pinging, and so still finds a peer that has gone. When the peer closes or breaks the protocol, its
/// earlier messages can be answered for up to a second. A text is refused at its first bad byte, and a message that is
/// too large at its header or as it inflates.
///
/// A socket is charged to the `max_memory` of its server or client in steps of 32 KiB, so one that holds less costs the
/// budget nothing. The sockets of one HTTP/2 connection also share that connection's limit. The charge covers
/// - a message that is arriving or inflating, and those that wait for a receive, each with 256 bytes extra;
/// - a received message of 64 KiB or more, until the next receive;
/// - output until it has gone out, where sockets split the cost of a frame that they share;
/// - zlib's state, until the message's end, or with `with_context` the socket's.
///
/// A socket that needs more than there is room for is closed with 1013, and the reason says whose memory is used up.
class socket {
 public:
  socket() noexcept = default;

  bool valid() const noexcept { return static_cast<bool>(core_); }
  net::address peer() const;
  /// Empty if none was agreed. Valid while this handle is.
  std::string_view subprotocol() const;
  /// Whether permessage-deflate was agreed.
  bool compresses() const;

  /// Waits for the next message. Resolves with nothing once the socket has closed, in whatever way, and the messages
  /// from before have been received. Receives are served in order, and cancelling one loses nothing.
  xfuture<std::optional<message>> receive() const;

  /// Queues `outgoing` whole, after all earlier sends. Waits while the connection is above its high-water mark, and
  /// fails with `again` if too much is waiting. Ends `closed` once the socket has closed. Cancelling withdraws it.
  xfuture<void> send(message outgoing) const;
  /// Fails with `argument` if `data` is not UTF-8.
  xfuture<void> send_text(bytes data) const;
  xfuture<void> send_binary(bytes data) const { return send(message::binary(std::move(data))); }

  /// Sends a close frame after the earlier sends, and drops the messages that still arrive. Resolves when the
  /// connection is gone, and fails if anything queued was lost. Cancelling only ends the wait.
  /// Fails with `argument`, and leaves the socket open, for a code that may not be sent or a reason that is not UTF-8
  /// of at most 123 bytes.
  xfuture<void> close(int code = 1000, std::string_view reason = {}) const;
  /// Discards what is queued and resets the connection.
  void abort() const;
  /// Resolves once the socket has closed, and so is complete after `receive` has given nothing.
  /// Cancelling only ends the wait.
  xfuture<close_status> closed() const;

  friend bool operator==(const socket&, const socket&) = default;

 private:
  friend struct xf::detail::access;

  explicit socket(xf::detail::counted<detail::socket_core> core) noexcept : core_(std::move(core)) {}

  xf::detail::counted<detail::socket_core> core_;
};

}  // namespace xf::websocket
