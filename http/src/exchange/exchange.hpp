#pragma once

#include <cstdint>
#include <optional>

#include <xfuture/net/stream.hpp>

#include "core/internal/method_hook.hpp"
#include "http/src/exchange/body_receiver.hpp"
#include "http/src/machine/message_stream.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::http::detail {

class driver;
class tunnel_end;

/// An exchange's place in line for its next turn.
struct due_node : xf::detail::list_node<due_node> {};

/// What exchanges hold in memory, apart from what their handlers and readers are charged for.
struct memory_count {
  std::size_t all = 0;
  std::size_t output = 0;  // for telling a connection that is behind from one large answer, each counts only so much
};

/// One request and its response, in any version and either role. It receives the peer's message, and keeps the time
/// limits of its stream. A derived class gives the heads their meaning. Its driver owns it, and it lives on that loop.
class exchange : public xf::detail::list_node<exchange>, public due_node, public xf::detail::pooled {
 public:
  virtual ~exchange();

  message_stream& stream() const noexcept { return *stream_; }
  net::detail::stream_core& io() const noexcept { return io_; }
  xf::detail::loop_core& loop() const noexcept { return io().loop(); }

  /// These have `advance` called, and never call it themselves: soon, after other connections have had their turn, or
  /// after more bytes have gone out.
  void wake() noexcept;
  void wake_next_turn() noexcept;
  void wake_when_sent() noexcept;

  /// About how many of the bytes that were sent are still in this process.
  std::uint64_t unsent() const noexcept;
  bool flushed() const noexcept { return unsent() == 0; }
  /// Whether some of this side's message cannot reach the peer.
  bool lost_output() const noexcept {
    return stream_->sent_end() ? lost_tail() : stream_->closed() || !io_.accepts_output();
  }
  /// What has ended the stream or its connection early, unless that was merely closed.
  std::optional<xf::error> cause_of_end() const noexcept;
  xf::error why_ended() const noexcept;

  /// Throws away the rest of the peer's message. The peer is stopped if that is more than `most` bytes, or takes longer
  /// than `patience` after this side has finished.
  void drop_input(std::uint64_t most, clock::duration patience = {}) noexcept;
  void cancel_stream() noexcept;

 protected:
  /// It is due for a turn.
  exchange(driver& owner, stream_handle opened) noexcept;

  /// Acts on what has happened, and returns whether the exchange is over. The driver then deletes it.
  virtual bool advance() noexcept = 0;
  /// After `outlast_stream`: all that it sent has left this process, or else is lost. The driver then deletes it.
  virtual void on_flushed(bool /*is_lost*/) noexcept {}
  /// These only take notes. A server's exchange is born with its head.
  virtual void on_head(incoming_head& /*head*/) noexcept {}
  virtual void on_body_wanted() noexcept {}
  virtual void on_body_dropped() noexcept = 0;

  /// Makes a stream of bytes of what follows both heads. Without multiplexing that is the connection itself, and the
  /// exchange must then be over in the same turn.
  net::stream open_tunnel();
  bool carries_tunnel() const noexcept { return tunnel_ != nullptr; }
  /// Gives the stream back early. Only in its last turn, though the body's reader may still be heard.
  void release_stream() noexcept { stream_.reset(); }
  /// The same, and has `on_flushed` called. Later exchanges need not wait for that.
  void outlast_stream() noexcept;

  driver& driver_;
  body_receiver receiver_{*this};
  std::uint32_t head_size_ = 0;  // of the peer's head, while that counts as held

 private:
  friend class body_receiver;
  friend class driver;
  friend class tunnel_end;

  enum class timing : std::uint8_t { nothing, output, dropping, stopping };

  void note(message_event& event) noexcept;
  void note_data(bytes data, bool last) noexcept;
  bool lost_tail() const noexcept;
  bool take_turn() noexcept;
  void count_memory() noexcept;
  void steer_timer() noexcept;
  void on_time() noexcept;

  net::detail::stream_core& io_;
  stream_handle stream_;
  tunnel_end* tunnel_ = nullptr;
  xf::detail::method_hook<xf::detail::coarse_timer, &exchange::on_time> timer_{*this};
  clock::duration drop_patience_{};
  std::uint64_t last_byte_at_ = 0;  // of its stream, as of its last turn
  memory_count counted_;
  timing timing_ = timing::nothing;
  bool yields_ = false;
  bool stalled_ = false;
  bool outlasts_stream_ = false;
};

}  // namespace xf::http::detail
