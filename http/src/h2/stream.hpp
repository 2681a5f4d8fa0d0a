#pragma once

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <optional>

#include <xfuture/net/stream.hpp>

#include "core/internal/loop_core.hpp"
#include "http/src/h2/field_block.hpp"
#include "http/src/h2/field_list.hpp"
#include "net/internal/send_queue.hpp"

namespace xf::http::h2 {

class session;
class tunnel_end;

/// A stream's place in line for its next `advance`.
struct turn : xf::detail::list_node<turn> {};

/// One stream of a session, in either role. What comes waits to be taken, within a window that its reader opens. What
/// goes waits in a queue for the peer's window. A derived class gives the heads their meaning, and deletes it.
class stream : public xf::detail::list_node<stream>, public turn {
 public:
  xf::detail::loop_core& loop() const noexcept;
  /// Has `advance` called at the end of this turn.
  void wake() noexcept;
  /// Whether the protocol is done with it. Whatever is written after that is dropped.
  bool closed() const noexcept { return close_code_.has_value(); }
  /// Closes it at once, and tells the peer.
  void reset(std::uint32_t code) noexcept;
  /// Why it ended before both sides had finished.
  xf::error why_closed() const noexcept;

  // Receiving.

  bool has_head() const noexcept { return has_head_; }
  /// How many bytes of data have come in all.
  std::uint64_t received() const noexcept { return received_; }
  bytes take_data() noexcept { return arrived_.take(); }
  /// Lets the peer send as much again.
  void open_window(std::size_t size) noexcept;
  bool peer_finished() const noexcept { return peer_finished_; }
  /// Whether the peer has not finished, and never will.
  bool input_is_cut() const noexcept;
  bool has_trailers() const noexcept { return !trailers_.empty() || trailers_too_large_; }
  bool trailers_too_large() const noexcept { return trailers_too_large_; }
  headers take_trailers() noexcept { return std::move(trailers_); }
  /// Drops what still comes. Once this side has finished, it asks the peer to stop unless that is within both limits.
  void discard_input(std::uint64_t most, clock::duration patience) noexcept;

  // Sending.

  /// The list for the next head, and the same after emptying it.
  field_list& fields() noexcept;
  field_list& new_fields() noexcept;
  /// Each of these sends that list.
  void send_interim_head();
  void send_head(bool has_body);
  bool has_room() const noexcept;
  void write(bytes data);
  void finish(const headers& trailers);
  /// Resets it after what has been written.
  void break_off() noexcept;
  /// Whether the first frame has been written, and the last.
  bool began() const noexcept { return last_byte_at_ != 0; }
  bool finished() const noexcept { return finished_; }
  /// At most this many of the bytes that were written are still in this process.
  std::size_t unsent() const noexcept;
  /// Has `advance` called after more of them have gone out.
  void wake_when_sent() noexcept;
  /// Whether some of what was written, or was still to be, cannot reach the peer.
  bool lost_output() const noexcept;

 protected:
  static constexpr std::uint32_t ended_with_session = UINT32_MAX;

  /// `id` is zero for a request that is still to be sent.
  stream(session& owner, std::int32_t id) noexcept;
  ~stream();

  /// Acts on what has happened. It must call `follow_input`, and may delete a stream that is closed and has no tunnel.
  virtual void advance() noexcept = 0;
  /// Takes a note of a head, and returns whether that is the final one. It runs inside nghttp2.
  virtual bool on_head(const field_block& block) = 0;

  std::optional<std::uint32_t> close_code() const noexcept { return close_code_; }
  /// Ends the session unless the head is whole in time. No other frame can come before the rest of it.
  void await_head(clock::duration limit) noexcept;
  /// Has a server's stream take turns with the others if it has much to send. nghttp2 would serve the oldest first.
  void share_connection() noexcept { owes_sharing_ = true; }
  /// Makes a stream of bytes of what follows both heads.
  net::stream open_tunnel();
  bool has_tunnel() const noexcept { return tunnel_ != nullptr; }
  /// Passes what has come to the tunnel, whose listeners then run, or goes on discarding it.
  void follow_input() noexcept;

 private:
  friend class session;
  friend class tunnel_end;
  friend struct callbacks;

  enum class ending : std::uint8_t { unknown, whole, broken };
  /// The steps towards asking the peer to send no more.
  enum class stopping : std::uint8_t { not_begun, pinged, due };

  struct timer : xf::detail::coarse_timer {
    timer(hook callback, stream& self) noexcept : coarse_timer(callback), owner(self) {}
    stream& owner;
  };

  void note_fields(const field_block& block);
  void note_data(std::string_view data);
  void note_peer_finished() noexcept;
  void note_closed(std::uint32_t code) noexcept;
  void note_sent(std::uint64_t written, bool is_last) noexcept;
  void note_ping_answered() noexcept;

  void follow_discarding() noexcept;
  void stop_peer() noexcept;
  void on_input_time() noexcept;

  ssize_t measure_frame(std::size_t most, std::uint32_t& flags);
  void write_frame(std::size_t size);
  void resume_sending() noexcept;
  bool window_is_shut() const noexcept;
  void time_output() noexcept;
  void on_output_time() noexcept;

  session& session_;
  std::int32_t id_;
  std::optional<std::uint32_t> close_code_;

  xf::detail::byte_buffer arrived_;
  headers trailers_;
  tunnel_end* tunnel_ = nullptr;
  timer input_timer_;
  std::uint64_t received_ = 0;
  std::uint64_t released_ = 0;  // how many of those bytes the window has opened for
  std::uint64_t discard_until_ = 0;
  clock::duration discard_patience_{};
  std::size_t window_ = NGHTTP2_INITIAL_WINDOW_SIZE;

  net::detail::send_queue queue_;
  headers own_trailers_;
  timer output_timer_;
  std::uint64_t last_byte_at_ = 0;  // in all that the session has written
  ending ending_ = ending::unknown;

  stopping stopping_ = stopping::not_begun;
  bool has_head_ = false;
  bool peer_finished_ = false;
  bool trailers_too_large_ = false;
  bool discarding_ = false;
  bool sent_head_ = false;
  bool deferred_ = false;  // nghttp2 waits to be told of more
  bool finished_ = false;
  bool stalled_ = false;
  bool owes_sharing_ = false;
};

}  // namespace xf::http::h2
