#include "http/src/exchange/body_receiver.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "http/internal/access.hpp"
#include "http/src/exchange/driver.hpp"

namespace xf::http::detail {
namespace {

// A request that holds less than this is never held back.
constexpr std::size_t much_memory = std::size_t{64} * 1024;
// For a body that is held back by one whose reader has given up, which no event tells of.
constexpr clock::duration time_between_tries = std::chrono::seconds(1);
// The one ahead may be slow. A body then goes on, at the risk of being refused.
constexpr std::uint8_t most_tries = 30;

}  // namespace

template <class Data>
void body_receiver::note_data(Data data) noexcept {
  if (state_ != progress::arriving) return;
  has_received_ = true;
  if (is_open()) stop_timer(data.size());
  try {
    is_open() ? body_->append(std::move(data)) : arrived_.append(std::move(data));
  } catch (const std::bad_alloc&) {
    note(progress::out_of_memory);
    owner_.drop_input(0);
  }
}
template void body_receiver::note_data(std::string_view) noexcept;
template void body_receiver::note_data(bytes) noexcept;

void body_receiver::note_malformed(verdict why) noexcept {
  fault_ = why;
  note(progress::malformed);
}

xf::error body_receiver::memory_failure() const noexcept {
  return was_refused_ ? owner_.driver_.account()->refusal(refusal_cause::memory) : xf::error::out_of_memory();
}

void body_receiver::refuse_unread() noexcept {
  is_open() ? body_->drop_unread() : static_cast<void>(arrived_ = {});
  was_refused_ = true;
  note(progress::out_of_memory);
  owner_.drop_input(0);
}

body body_receiver::open(std::optional<std::uint64_t> announced, incoming_body::limits limits, account_handle account) {
  left_with_reader_ = static_cast<std::uint32_t>(arrived_.size());
  if (state_ == progress::whole && trailers_.empty() && arrived_.size() <= limits.size) return arrived_.take_all();
  body_ = new incoming_body(owner_.loop(), *this, std::move(arrived_), announced, limits, std::move(account));
  body opened = access::adopt(body_);
  if (state_ == progress::whole && body_->excess()) whole_but_too_large_ = counted<body_source>(body_);
  return opened;
}

std::optional<xf::error> body_receiver::excess() const noexcept {
  if (whole_but_too_large_) return static_cast<const incoming_body&>(*whole_but_too_large_).excess();
  return is_open() ? body_->excess() : excess_at_end_;
}

void body_receiver::hand_over(bool overdue) noexcept {
  overdue_ = overdue;
  if (is_open()) body_->hand_over();
  if (is_open() && (overdue || body_->wanted())) start_timer();
}

incoming_body* body_receiver::let_go() noexcept {
  timer_.disarm();
  left_with_reader_ = static_cast<std::uint32_t>(body_->unread());
  owner_.driver_.note_reader_behind(false);
  owner_.driver_.wake_held_back();
  return std::exchange(body_, nullptr);
}

void body_receiver::finish() noexcept {
  if (!is_open()) return;
  if (!whole_but_too_large_) excess_at_end_ = body_->excess();
  let_go()->finish(std::move(trailers_));
}

void body_receiver::fail(const xf::error& why) noexcept {
  if (is_open()) let_go()->fail(why);
}

void body_receiver::on_body_wanted() noexcept {
  if (window_owed_ != 0) open_window();
  start_timer();
  owner_.on_body_wanted();
}

bool body_receiver::gathers_much() const noexcept {
  return is_open() && body_->use() == body_use::gathered && body_->request_memory() >= much_memory;
}

// Bodies that grew side by side would all be refused half way. So on a crowded connection only the oldest goes on, and
// that one waits for nothing but its peer, which has a least rate.
bool body_receiver::holds_body_back() noexcept {
  driver& connection = owner_.driver_;
  if (!gathers_much() || body_->has_its_memory() || tries_ >= most_tries ||
      !connection.account()->connection_is_crowded())
    return false;
  for (const exchange& each : connection.exchanges()) {
    if (&each == &owner_) break;
    if (!each.receiver_.gathers_much()) continue;
    connection.note_held_back();
    return true;
  }
  return false;
}

// A relay's piece is still in memory when it has been taken, so a small window opens only when it comes back for more.
void body_receiver::on_body_taken(std::size_t size) noexcept {
  window_owed_ += static_cast<std::uint32_t>(size);
  if (waits_since_ == clock::never) timer_.disarm();
  const bool awaits_return = body_->use() == body_use::relayed && !owner_.driver_.machine().grows_windows();
  awaits_return ? owner_.driver_.note_reader_behind(true) : open_window();
  if (owner_.stream_ != nullptr) owner_.count_memory();
}

void body_receiver::expect_relay() noexcept {
  if (unread() != 0) owner_.driver_.note_reader_behind(true);
}

void body_receiver::open_window() noexcept {
  if (owner_.stream_ != nullptr) owner_.stream_->open_window(std::exchange(window_owed_, 0));
  owner_.driver_.note_reader_behind(false);
  owner_.driver_.turn_soon();
}

void body_receiver::on_body_dropped() noexcept {
  excess_at_end_ = let_go()->excess();
  owner_.on_body_dropped();
}

void body_receiver::start_timer() noexcept {
  if (timer_.armed() || state_ != progress::arriving) return;
  const bool is_held_back = body_->unread() != 0 && !overdue_;
  waits_since_ = is_held_back ? clock::never : owner_.loop().now();
  owner_.loop().arm(timer_, is_held_back ? time_between_tries : body_->stall_limit() - delay_);
}

// Time in which a reader has waited adds to the peer's delay, and its bytes make up for that at the least rate.
void body_receiver::stop_timer(std::size_t arrived) noexcept {
  const std::size_t rate = body_->least_rate();
  if (rate != 0 && timer_.armed() && body_->wanted() && waits_since_ != clock::never) {
    delay_ += owner_.loop().now() - waits_since_;
  }
  if (rate != 0)
    delay_ -= std::min(delay_, clock::duration(std::chrono::seconds(arrived)) / static_cast<clock::rep>(rate));
  timer_.disarm();
}

void body_receiver::excuse_silence() noexcept {
  if (!timer_.armed()) return;
  timer_.disarm();
  start_timer();
}

void body_receiver::on_time() noexcept {
  if (!overdue_ && !body_->wanted()) return;
  overdue_ || waits_since_ != clock::never ? note(progress::stalled) : static_cast<void>(++tries_);
  owner_.wake();
}

}  // namespace xf::http::detail
