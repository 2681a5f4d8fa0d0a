#pragma once

#include <cstdint>
#include <optional>

#include "core/internal/loop_core.hpp"
#include "http/internal/access.hpp"
#include "http/src/server/open_tunnel.hpp"

namespace xf::http::detail {

/// What a version of HTTP does for a `responder`. The writing methods may throw.
class response_wire {
 public:
  /// Something that the responder waited for has happened, so `advance` is due. The loop makes this call.
  virtual void wake() noexcept = 0;
  /// Has `wake` called at the end of this turn.
  virtual void wake_soon() noexcept = 0;
  /// Has `wake` called after more bytes have gone out.
  virtual void wake_when_sent() noexcept = 0;

  /// Why the request must be refused though its handler has answered with `status`, which is below 400, if it must.
  virtual std::optional<xf::error> objection(int status) const noexcept = 0;
  /// Requested when the server begins to shut down.
  virtual token drain_notice() const noexcept = 0;
  /// Whether a response with this status sends its body.
  virtual bool carries_body(int status) const noexcept = 0;
  virtual void write_head(const response& message, std::optional<std::uint64_t> size) = 0;
  virtual void write_data(bytes data) = 0;
  /// Whether `write_file` may take the place of `write_data` in a body of known size.
  virtual bool carries_files() const noexcept { return false; }
  virtual void write_file(const net::detail::file_range& /*range*/) {}
  virtual void write_end(const headers& trailers) = 0;
  /// Whether a response with this status makes a tunnel of the exchange. Throws why, if it would but cannot.
  virtual bool opens_tunnel(int status) const = 0;
  /// Writes the head of such a response, and nothing that frames a body.
  virtual void write_tunnel_head(const response& message) = 0;
  /// Ends the response so that the client cannot take it for a whole one.
  virtual void break_off() noexcept = 0;

  virtual bool has_room() const noexcept = 0;
  /// How many written bytes are still in this process; any number but zero if that is not known exactly.
  virtual std::size_t unsent() const noexcept = 0;

 protected:
  response_wire() = default;
  ~response_wire() = default;
};

/// Takes one handler's reply to the wire: waits for it, pulls its body as the client takes it, and cancels both if the
/// client leaves. It must not be destroyed before it is `done()`, which is when they have ended.
class responder final : private watch, private xf::detail::coarse_timer, public xf::detail::pooled {
 public:
  responder(xf::detail::loop_core& loop, response_wire& wire, bytes request_line) noexcept;

  void start(reply given) noexcept;
  void advance() noexcept;
  bool done() const noexcept { return phase_ == phase::done; }
  bool has_written_all() const noexcept { return phase_ >= phase::joining; }
  /// Whether it has written the head of a tunnel. Once it is done, give that to `open_tunnel` with the stream.
  bool has_tunnel() const noexcept { return tunnel_.run != nullptr; }
  agreed_tunnel take_tunnel() noexcept { return std::move(tunnel_); }

  /// Nothing more can be sent. Cancels the handler or the producer. Call `advance` after it.
  void abandon(const xf::error& why) noexcept;
  /// The client will send no more, and may have left. Whatever then waits on anything but a save is cancelled.
  void suspect_departure() noexcept;

 private:
  enum class phase : std::uint8_t { handling, streaming, joining, flushing, done };

  struct errand : xf::detail::work {
    errand(hook callback, responder& self) noexcept : work(callback), owner(self) {}
    responder& owner;
  };

  bool step();
  bool take_reply();
  void send(response message);
  bool begin_tunnel();
  std::optional<xf::error> begin_body();
  bool pump();
  bool pass_file_on();
  void take_piece(piece next);
  void break_off(const xf::error& why) noexcept;
  void stop_body() noexcept;
  bool flush() noexcept;
  bool wait_for(const any_future& awaited) noexcept;
  void cancel_awaited() noexcept;

  xf::detail::loop_core& loop_;
  response_wire& wire_;
  bytes request_line_;
  errand resume_;
  errand when_idle_;

  xfuture<response> reply_;
  std::optional<response> response_;
  xfuture<piece> reading_;
  bytes held_back_;
  any_future producer_;
  finish_hooks hooks_;
  agreed_tunnel tunnel_;

  std::optional<std::uint64_t> promised_;
  std::uint64_t written_ = 0;
  send_report report_;
  std::uint32_t steps_of_saves_ = 0;
  std::uint8_t looks_left_ = 0;
  phase phase_ = phase::handling;
  bool holds_head_ = false;
  bool sends_file_ = false;
  bool waiting_ = false;
  bool abandoned_ = false;
  bool may_have_left_ = false;
};

}  // namespace xf::http::detail
