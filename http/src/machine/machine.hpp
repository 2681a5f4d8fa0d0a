#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include <xfuture/core/detail/pool.hpp>

#include "http/src/machine/message_stream.hpp"
#include "http/src/machine/request_rules.hpp"

namespace xf::http::detail {

enum class role : bool { client, server };

struct machine_options {
  detail::role role = role::server;
  request_limits limits;  // a client's heads have `head_size` too
  std::size_t max_streams = 128;
  std::uint32_t largest_window = std::uint32_t{4} << 20;  // of one stream; below 65,535 only for a client
  std::uint32_t window_growth = std::uint32_t{16} << 20;  // of all streams together
};

/// What lies behind the input that a machine is given.
enum class input_end : std::uint8_t { open, finished, broken };

/// What is to become of a connection on which no more will be sent or received.
enum class connection_ending : std::uint8_t {
  not_yet,
  close,
  linger,  // the peer may still be sending, and closing at once could destroy what it has yet to read
  abort,
};

/// One connection's protocol, in either role. It turns bytes into events, and what its streams are given into bytes.
/// It calls nothing and waits for nothing, so whoever drives it decides when bytes move and time passes.
class machine : public xf::detail::pooled {
 public:
  machine(const machine&) = delete;
  machine& operator=(const machine&) = delete;
  virtual ~machine() = default;

  /// Reads `input` up to the next event, and returns how much it has consumed. The rest must be given again. Ask until
  /// the event is `need_more` or `paused`, and also after anything else was done. If it throws, the connection is lost.
  virtual std::size_t next(std::string_view input, input_end end, message_event& event) = 0;
  /// Writes the data that waits in its streams, while there is room. Only one that multiplexes has any.
  virtual void write_queued() {}
  virtual void pass_time(std::chrono::nanoseconds /*time*/) noexcept {}

  /// Says how much more output the connection would take. Only queued data waits for that.
  void set_room(std::size_t room) noexcept { room_ = room; }
  bool has_room() const noexcept { return output_.size() < room_; }
  /// While memory is short, its windows shrink as they are used.
  void set_frugal(bool frugal) noexcept { is_frugal_ = frugal; }
  std::size_t output_size() const noexcept { return output_.size(); }
  /// How many bytes it has written in all.
  std::uint64_t written() const noexcept { return moved_ + output_.size(); }
  /// Moves its output to the end of `queue`.
  void move_output(net::detail::send_queue& queue) {
    const std::size_t size = output_.size();
    queue.splice(output_);
    moved_ += size;
  }
  void drop_output() noexcept {
    moved_ += output_.size();
    output_.clear();
  }

  /// Whether it can have several streams at once, and has pings.
  bool multiplexes() const noexcept { return multiplexes_; }
  /// Whether a stream may come to hold much unread data, for the sake of a distant peer.
  virtual bool grows_windows() const noexcept { return false; }
  /// For a client: how many streams the server allows at once. Zero once no more may be opened.
  virtual std::size_t stream_limit() const noexcept = 0;
  /// For a client, within that limit.
  virtual stream_handle open_stream() = 0;

  /// How many streams it has refused for being too many, since the last call.
  std::uint32_t take_refused_streams() noexcept { return std::exchange(refused_streams_, 0); }

  /// Whether a head has begun to arrive, and holds up the connection until it is whole.
  bool in_head() const noexcept { return in_head_; }
  /// How much of it has been taken from the input so far.
  std::size_t held_input() const noexcept { return head_so_far_.size(); }
  /// Gives up on that head.
  virtual void expire_head() noexcept = 0;
  /// Whether it holds no state, so that a new machine could take its place.
  virtual bool at_rest() const noexcept { return false; }

  /// Asks for a sign of life. The `pong` also shows that the peer has read all that was written before.
  virtual void ping() noexcept {}
  /// Tells a client to send no more requests, and still takes those that are on their way.
  virtual void announce_shutdown() noexcept = 0;
  /// Takes no more streams, and ends when the open ones have.
  virtual void go_away() noexcept = 0;

  connection_ending ending() const noexcept { return ending_; }
  bool over() const noexcept { return ending_ != connection_ending::not_yet; }
  /// The fault in the protocol that ends the connection, if there is one.
  const std::optional<xf::error>& failure() const noexcept { return failure_; }

 protected:
  explicit machine(bool multiplexes) noexcept : multiplexes_(multiplexes) {}

  net::detail::send_queue output_;
  xf::detail::byte_buffer head_so_far_;
  std::optional<xf::error> failure_;
  connection_ending ending_ = connection_ending::not_yet;
  std::uint32_t refused_streams_ = 0;
  bool in_head_ = false;
  bool is_frugal_ = false;

 private:
  const bool multiplexes_;
  std::size_t room_ = 0;
  std::uint64_t moved_ = 0;
};

}  // namespace xf::http::detail
