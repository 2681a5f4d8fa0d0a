#include "http/src/exchange/body_receiver.hpp"

#include <new>
#include <utility>

#include "http/internal/access.hpp"
#include "http/src/exchange/driver.hpp"

namespace xf::http::detail {

template <class Data>
void body_receiver::note_data(Data data) noexcept {
  if (state_ != progress::arriving) return;
  has_received_ = true;
  timer_.disarm();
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

body body_receiver::open(std::optional<std::uint64_t> announced, incoming_body::limits limits, account_handle account) {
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
  start_timer();
  owner_.on_body_wanted();
}

void body_receiver::on_body_taken(std::size_t size) noexcept {
  if (owner_.stream_ != nullptr) owner_.stream_->open_window(size);
  owner_.driver_.turn_soon();
}

void body_receiver::on_body_dropped() noexcept {
  excess_at_end_ = let_go()->excess();
  owner_.on_body_dropped();
}

void body_receiver::start_timer() noexcept {
  if (!timer_.armed() && state_ == progress::arriving) owner_.loop().arm(timer_, body_->stall_limit());
}

void body_receiver::excuse_silence() noexcept {
  if (timer_.armed()) owner_.loop().arm(timer_, body_->stall_limit());
}

void body_receiver::on_time() noexcept {
  if (!overdue_ && !body_->wanted()) return;
  note(progress::stalled);
  owner_.wake();
}

}  // namespace xf::http::detail
