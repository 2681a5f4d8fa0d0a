#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include <xfuture/net/listener.hpp>
#include <xfuture/net/stream.hpp>

namespace xf::net {

/// What moves the bytes of a stream. Derive from it and call `make_stream`, which adds the buffers, the time limits and
/// the rest of `net::stream`.
///
/// The stream makes every call on its own loop, where nothing may block. It has at most one receive and one send
/// pending. A future may end on any thread, and a call that throws counts as one that failed.
///
/// When it closes or aborts, the stream cancels the futures that are pending and **waits for them to end**. Then it
/// calls `close()`, and then it destroys the transport, on its loop. So a coroutine may use the members freely.
/// Each future must therefore end once it is cancelled. One from the library does, and so does a coroutine that awaits
/// one. For a callback, give `xf::from_callback` a cancel hook.
///
/// Cancelling a receive of the stream does not cancel the transport's: its bytes wait in the buffer for the next
/// caller. A loop that stops lets its transports send what is queued, and then closes them, the newest first and before
/// the streams inside them. All of them together have one second for that.
class transport {
 public:
  transport() = default;
  transport(const transport&) = delete;
  transport& operator=(const transport&) = delete;
  virtual ~transport() = default;

  /// The next bytes, or nothing once the peer has finished sending. It is not called while the stream's buffer is full.
  /// A failure aborts the stream.
  virtual xfuture<std::optional<bytes>> receive() = 0;
  /// Takes all of `data`, which is from 1 byte to 64 KiB. Resolve when there is room for more: that is the
  /// backpressure. After a failure nothing more is sent, but receiving goes on.
  virtual xfuture<void> send(bytes data) = 0;
  /// Delivers what has been sent, and tells the peer that no more will come. It is called once at most, after the last
  /// send has ended, and an orderly close begins with it.
  /// The closing stream waits for it, and drops what it receives meanwhile.
  virtual xfuture<void> shutdown_write() = 0;
  /// Discards what has not gone out, and resets the connection. It is called once at most, even during `close()`.
  /// A failed receive and a timeout lead here too.
  virtual void abort() noexcept = 0;

  /// Releases the connection, if the destructor is not enough. It is called once, also after `abort()`, when no other
  /// future is pending. A failure says that bytes were lost.
  virtual xfuture<void> close() { return resolved(); }

  /// It is asked once, by `make_stream`. An HTTP request on the stream gives it as its `peer()`.
  virtual address peer() const { return {}; }
  virtual address local() const { return {}; }

  /// For a transport that can see a reset without reading or sending: a future that fails with it. It is called once.
  /// The default, an empty future, leaves a reset to the next receive or send.
  virtual xfuture<void> wait_for_reset() { return {}; }
  /// How many of the bytes that were sent are still on their way. While that changes, a send that takes long does not
  /// count towards the write timeout.
  virtual std::size_t bytes_in_flight() const noexcept { return 0; }
};

/// A stream on this thread's loop, which owns `own`. Throws a `state` error if there is no loop, and an `argument`
/// error if `own` is null or an option is bad.
stream make_stream(std::unique_ptr<transport> own, const stream_options& options = {});

/// A listener on this thread's loop that takes its connections from `accept`, and reports `local` as its address.
///
/// It calls `accept` on that loop when a connection is wanted, with one call pending at most. The streams must be on
/// the same loop. A failure goes to one caller of `listener::accept`, and the listener goes on. An ending of `closed`,
/// as that of a closed listener, closes this one too.
///
/// One slow call holds up every later connection. So do not wait for a peer in `accept`: put a greeting or a handshake
/// into the transport's first receive or send. After a failure, a server logs it and tries again in 50 ms. The
/// connections stay on this loop, so a server with several threads needs a listener for each.
///
/// The pending call is cancelled when nobody waits any more, and a stream that it still gives is kept for the next
/// caller. `listener::close` cancels it too, and resolves once it has ended and `accept` has been destroyed.
/// Throws a `state` error if there is no loop, and an `argument` error if `accept` is empty.
listener make_listener(unique_function<xfuture<stream>()> accept, address local = {});

}  // namespace xf::net
