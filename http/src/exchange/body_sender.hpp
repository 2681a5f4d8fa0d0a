#pragma once

#include <cstdint>
#include <optional>

#include "core/internal/future_watch.hpp"
#include "http/internal/body_source.hpp"
#include "http/src/exchange/exchange.hpp"

namespace xf::http::detail {

/// Pulls a body as fast as an exchange's stream takes it, and wakes the exchange whenever it can go on.
/// With its last bytes a message of known length looks whole, so those go out only once the body has ended well.
/// It must not be destroyed before it is `joined()`.
class body_sender {
 public:
  explicit body_sender(exchange& carrier) noexcept : carrier_(carrier), watch_(carrier) {}

  /// It borrows `content` until `stop`. One in memory is left as it is, and can be sent again.
  void begin(body& content, std::optional<std::uint64_t> announced) noexcept;
  /// Starts the first read before the head is sent, and returns its failure if that is known at once.
  std::optional<xf::error> read_ahead();
  /// Returns whether the body has been read to its end. Throws if it is broken, or not of the announced length.
  bool pump();
  /// Ends the message, after `pump` has said so.
  void finish();

  /// Cancels the read that is under way, which then fails `pump`.
  void cancel_read() noexcept { reading_.cancel(); }
  /// Cancels whatever produces the body.
  void stop() noexcept;
  /// After `stop`: whether the producer has ended.
  bool joined() noexcept;

  /// The read that `pump` waits for, or one that has failed.
  const any_future& reading() const noexcept { return reading_; }
  bool waiting() const noexcept { return watch_.waiting(); }
  /// Whether anything has been taken from a streamed body.
  bool has_read() const noexcept { return has_read_; }
  /// How many bytes of the body have been given to the stream.
  std::uint64_t sent() const noexcept { return sent_; }

 private:
  bool sends_file() const noexcept;
  bool is_ahead() const noexcept;
  void start_read();
  bool pass_file_on();
  void take(bytes data);
  [[noreturn]] void refuse_length() const;

  exchange& carrier_;
  xf::detail::method_hook<xf::detail::future_watch, &exchange::wake> watch_;
  body* content_ = nullptr;
  xfuture<piece> reading_;
  any_future producer_;
  bytes held_back_;
  std::optional<std::uint64_t> announced_;
  std::uint64_t sent_ = 0;
  bool has_read_ = false;
  bool took_large_piece_ = false;
  bool relays_ = false;  // the body comes from another peer
};

}  // namespace xf::http::detail
