#pragma once

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "http/src/h2/field_block.hpp"
#include "http/src/h2/field_list.hpp"
#include "http/src/h2/flood_guard.hpp"
#include "http/src/h2/memory.hpp"
#include "http/src/h2/stream.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::http::h2 {

/// Passes on a result of nghttp2's, and throws if it is a failure.
int checked(int result);

enum class role : bool { client, server };

struct session_terms {
  h2::role role;
  std::size_t max_head;
  std::size_t max_streams;
};

/// One HTTP/2 connection, in either role: it moves frames between a stream of bytes and nghttp2. Inside nghttp2 its
/// streams only take notes. They act afterwards, each in its turn, so no user's code ever runs under nghttp2.
class session : private net::detail::stream_observer {
 public:
  session(const session&) = delete;
  session& operator=(const session&) = delete;

  net::detail::stream_core& io() const noexcept { return *xf::detail::access::core_of(transport_); }
  const net::stream& transport() const noexcept { return transport_; }
  /// Whether no more frames come or go, and so every stream is closed.
  bool over() const noexcept { return library_ == nullptr; }
  /// Why, unless it ended in the orderly way.
  const std::optional<xf::error>& failure() const noexcept { return failure_; }

  /// Tells the peer to open no more streams. It is over once the open ones are.
  void go_away() noexcept;
  /// Tells the peer why, and is over at once.
  void fail(std::uint32_t code, std::string_view reason) noexcept;

 protected:
  /// Takes over `transport`, with what has already come.
  session(net::stream transport, const session_terms& terms);
  ~session();

  /// A client has opened a stream. Makes the object for it, which the session does not own.
  virtual void accept_stream(std::int32_t /*id*/) {}
  /// Bytes have come, and the answer to `ping` has. Both only take notes, since nghttp2 may be running.
  virtual void on_input() noexcept {}
  virtual void on_ping_answered() noexcept {}
  /// The last step of each turn. It may destroy the session, once that has no streams.
  virtual void settle() noexcept = 0;

  /// Null once it is over.
  nghttp2_session* library() const noexcept { return library_.get(); }
  bool has_streams() const noexcept { return !streams_.empty(); }
  bool has_peer_settings() const noexcept { return has_peer_settings_; }
  /// Asks the peer for a sign of life. The answer also shows that it has read all that was written before.
  void ping() noexcept { ping_for(0); }
  /// The first of a server's two GOAWAYs (RFC 9113, section 6.8), which refuses no stream. A `ping` follows it.
  void announce_shutdown() noexcept;
  /// Has another turn taken, in which nghttp2 sends what it has been given.
  void turn_soon() noexcept;
  /// Gives each of `waiting` a turn.
  void wake_all(xf::detail::list<turn>& waiting) noexcept;
  /// Closes every stream, and sends nothing more.
  void end(const std::optional<xf::error>& why) noexcept;

 private:
  friend class stream;
  friend struct callbacks;

  struct deleter {
    void operator()(nghttp2_session* library) const noexcept { nghttp2_session_del(library); }
  };

  /// A connection error that a callback has found.
  struct offence {
    std::uint32_t code;
    std::string_view reason;
  };

  void on_stream_event() noexcept override;
  void receive() noexcept;
  void send() noexcept;
  void write(std::string_view data);
  /// The answer goes to the stream with that number, or for zero to the session.
  void ping_for(std::int32_t id) noexcept;
  void refuse_late_frames() noexcept;
  void follow_transport() noexcept;
  void run_due() noexcept;
  /// For a call into nghttp2 that can only fail for want of memory.
  void insist(int result) noexcept;

  net::stream transport_;
  library_memory memory_;
  std::unique_ptr<nghttp2_session, deleter> library_;
  field_block arriving_;
  field_list leaving_;
  flood_guard guard_;
  std::optional<offence> offence_;
  std::optional<xf::error> failure_;

  xf::detail::list<stream> streams_;
  xf::detail::list<turn> due_;
  xf::detail::list<turn> awaiting_flush_;

  std::int32_t highest_id_ = -1;
  std::pair<std::int32_t, std::int32_t> skipped_between_;  // the last two that were opened with a gap between them
  std::uint64_t taken_data_frames_ = 0;

  std::uint64_t written_ = 0;
  std::uint64_t flushed_ = 0;  // at least this many of those bytes have been handed to the system
  clock::time_point data_sent_at_;
  std::size_t spare_window_ = std::size_t{16} << 20;  // what the streams' windows may still grow by, together

  bool ignored_head_ = false;
  bool forgives_late_frames_;  // a client does, and so does a server once it has cut a stream short
  bool in_turn_ = false;
  bool has_frames_ = true;
  bool has_peer_settings_ = false;
  bool going_away_ = false;
  bool owes_goaway_ = false;
  bool saw_input_end_ = false;
  bool broken_ = false;
};

}  // namespace xf::http::h2
