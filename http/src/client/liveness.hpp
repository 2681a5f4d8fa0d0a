#pragma once

#include <cstdint>

#include "http/src/exchange/driver.hpp"

namespace xf::http::detail {

/// Tells an HTTP/2 connection that has gone silent from one whose server is only slow to answer. In HTTP/1 a request
/// that times out takes its connection with it, but here it resets only its stream, so a ping asks the connection.
class liveness {
 public:
  /// `watched` must outlive it, and gets a turn when it is lost.
  explicit liveness(driver& watched) noexcept : loop_(watched.io().loop()), driver_(watched) {}

  /// Whether a ping is under way, so that a new request is safer on another connection.
  bool in_doubt() const noexcept { return state_ == state::in_doubt; }
  /// Whether it should take no request again. Those under way may still be answered.
  bool lost() const noexcept { return state_ == state::lost; }

  /// `is_alone` means that no other request is under way, so the silence before it says nothing.
  void note_request(bool is_alone) noexcept {
    if (state_ == state::heard) {
      if (is_alone) quiet_since_ = loop_.now();
      state_ = state::awaiting;
    }
    if (state_ == state::awaiting && !timer_.armed()) loop_.arm(timer_, silence_before_a_ping);
  }

  /// `gave_up` means that this side ended it before the server had. If the connection may not be asked then, it is
  /// given up as one of HTTP/1 would be.
  void note_request_ended(bool gave_up, bool was_last) noexcept {
    if (in_doubt() || lost()) return;
    if (was_last) timer_.disarm();
    if (gave_up && loop_.now() - quiet_since_ >= least_telling_silence && !try_ping()) lose();
  }

  void note_input() noexcept {
    if (lost()) return;
    state_ = state::heard;
    quiet_since_ = loop_.now();
    timer_.disarm();
  }
  void note_answer() noexcept { pings_since_answer_ = 0; }

 private:
  enum class state : std::uint8_t {
    heard,     // bytes have come since the last request
    awaiting,  // none have
    in_doubt,
    lost,
  };

  static constexpr clock::duration silence_before_a_ping = std::chrono::seconds(5);
  // A request that is cancelled sooner than this has not waited long enough to tell anything.
  static constexpr clock::duration least_telling_silence = std::chrono::milliseconds(100);
  static constexpr clock::duration time_for_a_sign_of_life = std::chrono::seconds(5);
  // gRPC servers end a connection at the third ping that comes too soon, and start that count again with each answer.
  static constexpr std::uint8_t most_pings_between_answers = 2;

  bool try_ping() noexcept {
    if (pings_since_answer_ == most_pings_between_answers) return false;
    ++pings_since_answer_;
    state_ = state::in_doubt;
    loop_.arm(timer_, time_for_a_sign_of_life);
    driver_.machine().ping();
    driver_.turn_soon();
    return true;
  }

  void lose() noexcept {
    state_ = state::lost;
    timer_.disarm();
    driver_.turn_soon();
  }

  void on_time() noexcept {
    if (in_doubt()) return lose();
    try_ping();
  }

  xf::detail::loop_core& loop_;
  driver& driver_;
  xf::detail::method_hook<xf::detail::coarse_timer, &liveness::on_time> timer_{*this};
  clock::time_point quiet_since_;
  state state_ = state::heard;
  std::uint8_t pings_since_answer_ = 0;
};

}  // namespace xf::http::detail
