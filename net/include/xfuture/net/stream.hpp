#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include <xfuture/core/bytes.hpp>
#include <xfuture/core/loop.hpp>
#include <xfuture/net/address.hpp>

namespace xf::net {
namespace detail {
class stream_core;
void retain(stream_core& core) noexcept;
void release(stream_core& core) noexcept;
}  // namespace detail

/// Sizes are from 1 byte to 1 GiB, and times are positive. Anything else is an `argument` error.
///
/// What is under way when reading pauses still arrives, which is up to 80 KiB. With io_uring before Linux 6.17 and a
/// `read_buffer` above 64 KiB, it can be 4.25 MiB once, if a peer that has sent small pieces turns to bulk. While
/// reading is paused a reset is noticed at once, but the peer's end only after the bytes before it.
///
/// Each waiting send counts 256 bytes extra against `max_unsent`, and a send that waits alone may have any size. The
/// write timeout may fire up to a quarter late.
struct stream_options {
  std::size_t read_buffer = std::size_t{128} * 1024;         ///< reading pauses once this much is unread
  std::size_t high_water = std::size_t{256} * 1024;          ///< sends wait while this much is queued
  std::size_t max_unsent = std::size_t{16} * 1024 * 1024;    ///< a send fails if it and others waiting would pass this
  clock::duration write_timeout = std::chrono::seconds(60);  ///< a peer that takes nothing for so long is aborted
  clock::duration close_timeout = std::chrono::seconds(30);  ///< how long `close()` may take to send what is queued
};

enum class stream_condition : std::uint8_t {
  readable,  ///< there are bytes, as many as the last `pullup` missed, or the peer has finished sending
  writable,  ///< `try_send` would take something
  drained,   ///< everything that was sent has been handed to the system
  ended,     ///< the peer has finished sending, though bytes may be unread
};

/// An ordered flow of bytes each way: over TCP, a Unix socket, TLS or memory.
///
/// A counted handle for any thread. The stream itself stays on the loop that made it, and dropping the last handle is
/// `close()`. After `close()`, `abort()` or the loop's stop, operations end `closed`. After a fault they fail with it,
/// though bytes that came before it are still delivered. On a default or moved-from handle, each call throws `state`.
/// The calls of one thread take effect in their order, whatever their kinds. A pending operation counts as a handle.
/// A receive that waits for the peer holds up only the later receives, and a send that waits for room only the later
/// sends. A receive whose future was dropped still takes its bytes, so that later replies do not shift.
class stream {
 public:
  stream() noexcept = default;

  bool valid() const noexcept { return static_cast<bool>(core_); }
  address peer() const;
  loop_handle loop() const;

  /// Queues `data` whole, after all earlier sends. Resolves once it is queued below the high-water mark, and fails with
  /// `again` if too much is waiting. Cancelling withdraws it, or aborts the stream if a part of it has gone out.
  xfuture<void> send(bytes data) const;

  /// Waits for the next bytes. Resolves with nothing once the peer has finished sending.
  /// Cancelling any of the receives loses no data and leaves the stream usable. They are served in order.
  xfuture<std::optional<bytes>> receive() const;
  /// Waits for `count` bytes, 1 GiB at most. Fails with `closed` if the peer finishes among them, which stay unread.
  xfuture<std::optional<bytes>> receive_exactly(std::size_t count) const;
  /// Waits for the bytes up to and including `delimiter`. Fails with `range` if they are more than `limit`, and with
  /// `closed` if the peer finishes among them. They then stay unread.
  xfuture<std::optional<bytes>> receive_until(bytes delimiter, std::size_t limit = std::size_t{64} * 1024) const;

  /// Resolves when the condition holds, and takes nothing. Cancelling only ends the wait.
  xfuture<void> wait(stream_condition condition) const;

  /// Sends what is queued, and then tells the peer that no more will come. Cancelling only ends the wait.
  xfuture<void> shutdown_write() const;
  /// Sends what is queued, within the close timeout, and releases the connection. Fails if anything queued was lost.
  /// Cancelling only ends the wait.
  ///
  /// TCP resets a closed connection on which bytes still arrive. So while the system has bytes that it has not sent,
  /// this drops what comes, and waits until the peer has acknowledged them or has finished sending. At the close
  /// timeout, or on `abort()`, it leaves those bytes to the system and still resolves. The descriptor is then closed.
  xfuture<void> close() const;
  /// Discards what is queued and resets the connection.
  /// The peer of a Unix socket sees a clean end instead, unless bytes that it sent were still unread.
  void abort() const;

  // The rest is only for the stream's own loop, and throws a `state` error elsewhere.

  /// Copies as much of `data` as fits below the high-water mark, and returns how much. Throws if nothing can ever go.
  std::size_t try_send(std::string_view data) const;
  /// The unread bytes. Valid until this task next waits, or reads from the stream.
  std::string_view buffer() const;
  /// The first `count` unread bytes in one piece, valid as `buffer()` is. If there are fewer it gives nothing, and the
  /// stream reads on until they are there, which `wait(stream_condition::readable)` waits for.
  std::optional<std::string_view> pullup(std::size_t count) const;
  /// Moves unread bytes to `into`, and returns how many.
  std::size_t read(std::span<char> into) const;
  /// Drops `count` unread bytes. Throws a `range` error if there are fewer.
  void consume(std::size_t count) const;
  /// The address of this end. Throws a `closed` error once the connection is released.
  address local() const;

  friend bool operator==(const stream&, const stream&) = default;

 private:
  friend struct xf::detail::access;

  explicit stream(xf::detail::counted<detail::stream_core> core) noexcept : core_(std::move(core)) {}

  xf::detail::counted<detail::stream_core> core_;
};

/// Two streams that are joined in memory, on this thread's loop. Throws a `state` error if there is none.
std::pair<stream, stream> make_pipe(const stream_options& options = {});

}  // namespace xf::net
