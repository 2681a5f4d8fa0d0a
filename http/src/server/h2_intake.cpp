#include "http/src/server/h2_intake.hpp"

#include "http/internal/status_error.hpp"

namespace xf::http::detail {

h2_intake::h2_intake(h2::stream& source, const server_options& options) noexcept
    : coarse_timer([](coarse_timer& self) noexcept { static_cast<h2_intake&>(self).on_time(); }),
      source_(source),
      options_(options) {}

body h2_intake::open(const h1::request_head& head) {
  if (source_.peer_finished() && !source_.has_trailers() && source_.received() <= options_.max_body) {
    return source_.take_data();
  }
  owes_continue_ = head.expects_continue;
  announced_ = head.body.length;
  const auto size = head.body.kind == h1::framing_kind::length ? std::optional(announced_) : std::nullopt;
  return body_.open(source_.loop(), *this, size, {options_.max_body, options_.body_timeout}, [this] { take_in(); });
}

void h2_intake::feed() noexcept {
  if (!body_) return;
  try {
    take_in();
  } catch (...) {
    give_up(xf::detail::current_error());
  }
}

// Listeners run last, since they may read on or drop the body.
void h2_intake::take_in() {
  if (bytes data = source_.take_data(); !data.empty()) {
    owes_continue_ = false;
    disarm();
    body_->append(std::move(data));
  }
  if (source_.trailers_too_large())
    return give_up(status_error(431, error_kind::protocol, "the trailers are too large"));
  if (source_.peer_finished()) return body_.finish(source_.take_trailers());
  if (source_.input_is_cut()) return give_up(body_cut_short());
  body_->hand_over();
  if (is_awaited() && !armed()) source_.loop().arm(*this, body_->stall_limit());
}

void h2_intake::before_head() {
  if (body_ && body_->excess()) give_up(*body_->excess());
  if (body_) send_continue();
}

void h2_intake::send_continue() {
  if (!std::exchange(owes_continue_, false)) return;
  source_.new_fields().add_status(100);
  source_.send_interim_head();
}

void h2_intake::on_body_wanted() noexcept {
  source_.loop().arm(*this, body_->stall_limit());
  try {
    send_continue();
  } catch (...) {
    source_.reset(NGHTTP2_INTERNAL_ERROR);
  }
}

void h2_intake::on_body_dropped() noexcept {
  body_.note_dropped();
  const bool worth_discarding = !owes_continue_ && announced_ <= source_.received() + most_discarded;
  source_.discard_input(worth_discarding ? most_discarded : 0, options_.body_timeout);
}

void h2_intake::give_up(const xf::error& why) noexcept {
  source_.discard_input(0, {});
  body_.fail(why);
}

// Someone waits for the client, or a body that nobody reads is all that keeps the stream.
bool h2_intake::is_awaited() const noexcept { return body_ && (body_->wanted() || source_.finished()); }

void h2_intake::on_time() noexcept {
  if (is_awaited()) give_up(body_too_slow());
}

}  // namespace xf::http::detail
