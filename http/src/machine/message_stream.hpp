#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <xfuture/core/bytes.hpp>
#include <xfuture/core/error.hpp>

#include "http/src/machine/events.hpp"
#include "net/internal/send_queue.hpp"

namespace xf::http::detail {

/// How far the peer's message has come.
enum class input_state : std::uint8_t {
  open,
  ended,
  dropping,  // the rest is read and thrown away
  stopped,   // the rest is not wanted at all
  cut,
};

/// Why a stream closed before both of its messages had ended.
enum class reset_cause : std::uint8_t {
  none,
  reset,        // by either side, for a reason that `why_reset` gives
  refused,      // the server has not processed the request
  past_goaway,  // the same, because it has processed all that it will on this connection
  needs_http1,  // the same, because it wants the request in HTTP/1.1
  connection_ended,
};

/// One request and its response within a machine: an HTTP/2 stream, or a turn on an HTTP/1 connection.
/// What is sent on a closed stream is dropped. A call that throws has sent nothing, or has ended the connection.
class message_stream {
 public:
  message_stream(const message_stream&) = delete;
  message_stream& operator=(const message_stream&) = delete;

  /// Whoever takes its events.
  void* user = nullptr;

  input_state input() const noexcept { return input_; }
  /// Whether any byte of the peer's message has come.
  bool heard_peer() const noexcept { return heard_peer_; }
  /// Lets the peer send as much again, once so many bytes of the data have been used.
  virtual void open_window(std::size_t size) noexcept = 0;
  /// Gives no more data. The peer is stopped unless the rest is at most `most` bytes.
  virtual void drop_input(std::uint64_t most) noexcept = 0;

  /// Whether that head may be sent yet. If not, an `update` comes when it may.
  virtual bool takes_head(const outgoing_head& /*head*/) const noexcept { return true; }
  /// Throws an `argument` or a `range` error for a head that cannot be sent.
  virtual void send_head(const outgoing_head& head) = 0;
  /// Whether more data should be given now. It takes any amount.
  virtual bool takes_data() const noexcept = 0;
  /// How many more bytes are worth queueing, from a source that can give them at any time.
  virtual std::size_t room() const noexcept { return SIZE_MAX; }
  virtual void send_data(bytes data) = 0;
  /// Whether `send_file` may take the place of `send_data`, if the connection can send files.
  virtual bool takes_files() const noexcept { return false; }
  virtual void send_file(const net::detail::file_range& /*range*/) {}
  virtual void send_end(bytes last_data, const headers& trailers) = 0;
  /// Ends the message after what has been given, so that the peer cannot take it for a whole one.
  virtual void break_off() noexcept = 0;

  /// How many bytes of data wait for the peer's window or for their turn.
  std::size_t queued() const noexcept { return queued_; }
  /// How much memory only they keep.
  virtual std::size_t queued_memory() const noexcept { return 0; }
  /// Where its latest bytes end, in all that the machine has written.
  std::uint64_t last_byte_at() const noexcept { return last_byte_at_; }
  /// Whether the end of this side's message has been written.
  bool sent_end() const noexcept { return sent_end_; }
  /// For a stream that has sent nothing of its queue for a while: whether the peer's window is to blame.
  virtual bool is_stalled() noexcept { return false; }

  /// Closes it at once, unless it is closed, and tells the peer.
  virtual void cancel() noexcept = 0;
  /// Whether the protocol is done with it.
  bool closed() const noexcept { return closed_; }
  reset_cause cause() const noexcept { return cause_; }
  virtual xf::error why_reset() const noexcept { return xf::error::closed(); }

  /// Cancels a stream, and gives it back to its machine.
  struct releaser {
    void operator()(message_stream* stream) const noexcept { stream->release(); }
  };

 protected:
  message_stream() = default;
  ~message_stream() = default;

  virtual void release() noexcept = 0;

  std::size_t queued_ = 0;
  std::uint64_t last_byte_at_ = 0;
  input_state input_ = input_state::open;
  reset_cause cause_ = reset_cause::none;
  bool heard_peer_ = false;
  bool sent_end_ = false;
  bool closed_ = false;
};

/// The one hold on a stream. It must not outlive the machine.
using stream_handle = std::unique_ptr<message_stream, message_stream::releaser>;

}  // namespace xf::http::detail
