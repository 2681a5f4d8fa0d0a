#include "net/internal/stream_core.hpp"

#include <string>

#include "net/internal/native_address.hpp"
#include "net/src/stream_waiters.hpp"

namespace xf::net::detail {
namespace {

// The system takes bytes in large steps, so a slow peer's progress shows only in the bytes in flight, which are
// sampled.
constexpr int checks_in_a_write_timeout = 4;
constexpr clock::duration close_timeout_at_stop = std::chrono::seconds(1);

std::uint32_t checked_size(std::size_t size, std::string_view name) {
  if (size == 0 || size > largest_piece) {
    throw exception(error_kind::argument, "stream options", std::string(name) + " is not from 1 byte to 1 GiB");
  }
  return static_cast<std::uint32_t>(size);
}

stream_limits::milliseconds checked_time(clock::duration time, std::string_view name) {
  if (time <= clock::duration::zero()) {
    throw exception(error_kind::argument, "stream options", std::string(name) + " is not positive");
  }
  return std::chrono::ceil<stream_limits::milliseconds>(
      std::min<clock::duration>(time, stream_limits::milliseconds::max()));
}

}  // namespace

stream_limits::stream_limits(const stream_options& options)
    : read_buffer(checked_size(options.read_buffer, "read_buffer")),
      high_water(checked_size(options.high_water, "high_water")),
      max_unsent(checked_size(options.max_unsent, "max_unsent")),
      write_timeout(checked_time(options.write_timeout, "write_timeout")),
      close_timeout(checked_time(options.close_timeout, "close_timeout")) {}

void retain(stream_core& core) noexcept { core.add_handle(); }
void release(stream_core& core) noexcept { core.drop_handle(); }

stream_core::stream_core(loop_core& owner, address peer, const stream_limits& limits) noexcept
    : loop_object(owner),
      work([](work& self) noexcept { static_cast<stream_core&>(self).service(); }),
      coarse_timer([](coarse_timer& self) noexcept { static_cast<stream_core&>(self).on_time(); }),
      peer_(std::move(peer)),
      limits_(limits) {
  service_soon();
}

stream_core::~stream_core() { work::unlink(); }

void stream_core::refuse_local() const {
  error_at("find the local end of", peer_, error_kind::closed, "the connection is gone").raise();
}

stream_waiters& stream_core::waiters() {
  if (waiters_ == nullptr) waiters_ = std::make_unique<stream_waiters>(*this);
  return *waiters_;
}

void stream_core::want_input(std::size_t count) noexcept {
  wanted_ = static_cast<std::uint32_t>(std::min(count, largest_piece));
  if (!reading_ && !input_over()) service_soon();
}

void stream_core::read_little(bool little) noexcept {
  reads_little_ = little;
  if (!reading_ && !input_over()) service_soon();
}

bool stream_core::drained() const noexcept {
  return output_.empty() && (waiters_ == nullptr || !waiters_->has_sends()) && !holds_output();
}

bool stream_core::in_use() const noexcept {
  return observer_ != nullptr || (waiters_ != nullptr && (waiters_->has_sends() || !waiters_->receives.empty()));
}

void stream_core::service() noexcept {
  if (must_notify_) {
    must_notify_ = false;
    notify();
  }
  if (releasing()) return;
  service_reading();
  service_writing();
}

void stream_core::notify() noexcept {
  if (waiters_ != nullptr) waiters_->update();
  if (observer_ != nullptr) observer_->on_stream_event();
}

// A closing stream reads on and drops what comes, or two peers that both send and close would wait for each other.
void stream_core::service_reading() noexcept {
  const bool wanted = closed_locally_ ? reading_ || !output_.empty() : has_input_room();
  if ((wanted && input_state_ != input_state::finished) == reading_) return;
  reading_ = !reading_;
  update_reading();
}

void stream_core::service_writing() noexcept {
  if (releasing()) return;
  if (!output_.empty()) {
    if (lifecycle_ == lifecycle::open && !armed()) loop().arm(*this, limits_.write_timeout / checks_in_a_write_timeout);
    write_some();
    return;
  }
  if (waiters_ != nullptr && waiters_->has_sends()) return;
  if (lifecycle_ == lifecycle::closing) {
    lifecycle_ = lifecycle::releasing;
    release_transport(close_mode::graceful);
  } else if (output_state_ == output_state::draining) {
    output_state_ = output_state::finishing;
    finish_writing();
  }
}

void stream_core::received() noexcept {
  if (closed_locally_) return input_.clear();
  notify();
  if (!has_input_room()) service_soon();
}

void stream_core::receive(std::string_view data) noexcept {
  if (closed_locally_ || releasing()) return;
  try {
    input_.append(data);
  } catch (...) {
    return fail(xf::detail::current_error());
  }
  received();
}

void stream_core::peer_finished() noexcept {
  // A reset is reported only once, so after a send has seen it, reading meets what looks like a clean end.
  if (has_failed_ && failure_.code() != std::errc::broken_pipe) return fail(failure_);
  peer_finished_cleanly();
}

void stream_core::peer_finished_cleanly() noexcept {
  input_state_ = input_state::finished;
  notify_soon();
}

void stream_core::sent(std::size_t count) noexcept {
  output_.consume(count);
  checks_without_progress_ = 0;
  if (reports_sending_) {
    reports_sending_ = false;
    notify_soon();
  } else if (!output_.empty() || !accepts_output()) {
    service_soon();
  }
}

void stream_core::writing_finished() noexcept {
  if (output_state_ == output_state::finishing) output_state_ = output_state::finished;
  notify_soon();
}

void stream_core::writing_failed(const error& why) noexcept {
  if (releasing()) return;
  note_failure(why);
  if (!drained()) lost_output_ = true;
  output_.clear();
  output_state_ = output_state::cut;
  if (input_over()) reset();
  notify_soon();
}

void stream_core::transport_released() noexcept {
  lifecycle_ = lifecycle::released;
  reading_ = false;
  if (!output_over()) output_state_ = output_state::finished;
  output_.clear();
  disarm();
  notify_soon();
  retire();
}

void stream_core::end_output() noexcept {
  if (!accepts_output()) return;
  output_state_ = output_state::draining;
  notify_soon();
}

void stream_core::note_failure(const error& why) noexcept {
  if (!has_failed_) failure_ = why;
  has_failed_ = true;
}

void stream_core::mark_closed() noexcept {
  closed_locally_ = true;
  input_.clear();
  if (!input_over()) input_state_ = input_state::cut;
  notify_soon();
}

void stream_core::close(clock::duration limit) noexcept {
  mark_closed();
  if (lifecycle_ != lifecycle::open) return;
  lifecycle_ = lifecycle::closing;
  if (accepts_output()) output_state_ = output_state::draining;
  loop().arm(*this, limit);
}

void stream_core::abort() noexcept {
  mark_closed();
  reset();
}

void stream_core::fail(const error& why) noexcept {
  if (lifecycle_ >= lifecycle::resetting) return;
  note_failure(why);
  reset();
}

void stream_core::reset() noexcept {
  if (lifecycle_ >= lifecycle::resetting) return;
  if (!drained()) lost_output_ = true;
  lifecycle_ = lifecycle::resetting;
  reading_ = false;
  if (!input_over()) input_state_ = input_state::cut;
  output_state_ = output_state::cut;
  notify_soon();
  release_transport(close_mode::reset);
}

void stream_core::on_time() noexcept {
  if (lifecycle_ != lifecycle::open) {
    return fail(error_at("close the stream to", peer_, error_kind::timeout, "the peer did not take what was queued"));
  }
  if (output_.empty()) return;
  const std::uint32_t in_flight = bytes_in_flight();
  if (std::exchange(in_flight_at_last_check_, in_flight) != in_flight) checks_without_progress_ = 0;
  if (checks_without_progress_++ == checks_in_a_write_timeout) {
    return fail(error_at("send to", peer_, error_kind::timeout, "the peer took nothing within the write timeout"));
  }
  loop().arm(*this, limits_.write_timeout / checks_in_a_write_timeout);
}

void stream_core::on_last_handle() noexcept {
  observer_ = nullptr;
  close();
}

void stream_core::on_loop_stop() noexcept {
  if (!closes_at_stop_ && observer_ != nullptr) return;
  close();
  if (!released()) loop().arm(*this, std::min<clock::duration>(limits_.close_timeout, close_timeout_at_stop));
}

}  // namespace xf::net::detail
