#include "http/src/client/liveness.hpp"

namespace xf::http::detail {
namespace {

constexpr clock::duration silence_before_a_ping = std::chrono::seconds(5);
// A request that is cancelled sooner than this has not waited long enough to tell anything.
constexpr clock::duration least_telling_silence = std::chrono::milliseconds(100);
constexpr clock::duration time_for_a_sign_of_life = std::chrono::seconds(5);
// gRPC servers end a connection at the third ping that comes too soon, and start that count again with each answer.
constexpr std::uint8_t most_pings_between_answers = 2;

}  // namespace

liveness::liveness(driver& watched) noexcept
    : coarse_timer([](coarse_timer& self) noexcept { static_cast<liveness&>(self).on_time(); }),
      loop_(watched.io().loop()),
      driver_(watched) {}

void liveness::note_request(bool is_alone) noexcept {
  if (state_ == state::heard) {
    if (is_alone) quiet_since_ = loop_.now();
    state_ = state::awaiting;
  }
  if (state_ == state::awaiting && !armed()) loop_.arm(*this, silence_before_a_ping);
}

// If it may not be asked, it is given up as an HTTP/1 connection would be.
void liveness::note_request_ended(bool gave_up, bool was_last) noexcept {
  if (in_doubt() || lost()) return;
  if (was_last) disarm();
  if (gave_up && loop_.now() - quiet_since_ >= least_telling_silence && !try_ping()) lose();
}

void liveness::note_input() noexcept {
  if (lost()) return;
  state_ = state::heard;
  quiet_since_ = loop_.now();
  disarm();
}

bool liveness::try_ping() noexcept {
  if (pings_since_answer_ == most_pings_between_answers) return false;
  ++pings_since_answer_;
  state_ = state::in_doubt;
  loop_.arm(*this, time_for_a_sign_of_life);
  driver_.machine().ping();
  driver_.turn_soon();
  return true;
}

void liveness::lose() noexcept {
  state_ = state::lost;
  disarm();
  driver_.turn_soon();
}

void liveness::on_time() noexcept {
  if (in_doubt()) return lose();
  try_ping();
}

}  // namespace xf::http::detail
