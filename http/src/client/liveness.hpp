#pragma once

#include <cstdint>

#include "http/src/exchange/driver.hpp"

namespace xf::http::detail {

/// Tells an HTTP/2 connection that has gone silent from one whose server is only slow to answer. In HTTP/1 a request
/// that times out takes its connection with it, but here it resets only its stream, so the connection is asked by a
/// ping.
class liveness : private xf::detail::coarse_timer {
 public:
  /// `watched` must outlive it, and gets a turn when it is lost.
  explicit liveness(driver& watched) noexcept;

  /// Whether a ping is under way, so that a new request is safer on another connection.
  bool in_doubt() const noexcept { return state_ == state::in_doubt; }
  /// Whether it should take no request again. Those under way may still be answered.
  bool lost() const noexcept { return state_ == state::lost; }

  /// `is_alone` means that no other request is under way, so the silence before it says nothing.
  void note_request(bool is_alone) noexcept;
  /// `gave_up` means that this side ended it before the server had.
  void note_request_ended(bool gave_up, bool was_last) noexcept;
  void note_input() noexcept;
  void note_answer() noexcept { pings_since_answer_ = 0; }

 private:
  enum class state : std::uint8_t {
    heard,     // bytes have come since the last request
    awaiting,  // none have
    in_doubt,
    lost,
  };

  bool try_ping() noexcept;
  void lose() noexcept;
  void on_time() noexcept;

  xf::detail::loop_core& loop_;
  driver& driver_;
  clock::time_point quiet_since_;
  state state_ = state::heard;
  std::uint8_t pings_since_answer_ = 0;
};

}  // namespace xf::http::detail
