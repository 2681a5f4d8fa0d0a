#pragma once

#include <string>

#include "tls/src/engine.hpp"

namespace xf::tls::detail {

/// Takes a plain stream through the handshake, on its loop. It reports once, from the loop and never from one of its
/// own methods, and the report may destroy it. Destroying it earlier aborts the stream.
class handshake : private net::detail::stream_observer {
 public:
  handshake(const handshake&) = delete;
  handshake& operator=(const handshake&) = delete;

 protected:
  /// Errors name `operation`, or else the handshake and the peer. Any thread.
  handshake(net::stream plain, std::string operation);
  ~handshake();

  void begin(std::unique_ptr<endpoint> side, clock::duration timeout) noexcept;
  /// Ends it without a handshake, in place of `begin` or after it. The report follows once the stream is released.
  void give_up(error_kind kind, std::string_view reason) noexcept;
  /// Until the report.
  const stream_core& plain() const noexcept { return below_; }
  error named(error_kind kind, std::string_view reason, std::error_code code = {}) const noexcept;
  /// Whether the stream was closed by someone else, or by its loop's stop.
  bool was_closed() const noexcept { return was_closed_; }

  virtual void on_secured(net::stream secure) noexcept = 0;
  virtual void on_failed(const error& why) noexcept = 0;

 private:
  struct deadline_timer : xf::detail::coarse_timer {
    using coarse_timer::coarse_timer;
    handshake* owner = nullptr;
  };

  void on_stream_event() noexcept override;
  /// Returns whether the handshake has finished.
  bool advance() noexcept;
  void fail_with_end_of_stream() noexcept;
  void fail(error_kind kind, std::string_view reason, std::error_code code = {}) noexcept;

  net::stream plain_;
  stream_core& below_;
  std::string operation_;
  std::unique_ptr<engine> engine_;
  std::optional<error> failure_;
  deadline_timer deadline_;
  bool observes_ = false;
  bool got_input_ = false;
  bool was_closed_ = false;
};

/// Throws an `argument` error unless it is positive.
clock::duration checked_timeout(clock::duration timeout);

}  // namespace xf::tls::detail
