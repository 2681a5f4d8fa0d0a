#include "http/src/server/responder.hpp"

#include <xfuture/core/log.hpp>

#include "core/internal/ending.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/content/active_save.hpp"
#include "http/src/h1/writer.hpp"

namespace xf::http::detail {
namespace {

// Then the other connections get their turn, even if this body is always ready and its pieces are tiny.
constexpr int most_steps_in_a_turn = 256;

constexpr clock::duration time_between_looks_at_a_save = std::chrono::milliseconds(10);
constexpr std::uint8_t most_looks_for_a_save = 16;

xf::error error_of(const any_future& ended) noexcept {
  if (!ended.valid()) return {error_kind::state, "future", "it is empty: a default one, or one that was moved from"};
  return xf::detail::access::state_of(ended)->read_error();
}

bool was_cancelled(const any_future& ended) noexcept {
  if (!ended.valid() || !xf::detail::access::state_of(ended)->requested()) return false;
  return ended.state() == future_state::cancelled || error_of(ended).is(error_kind::cancelled);
}

}  // namespace

responder::responder(xf::detail::loop_core& loop, response_wire& wire, bytes request_line) noexcept
    : watch([](watch& self) noexcept {
        auto& waiting = static_cast<responder&>(self);
        waiting.loop_.post(waiting.resume_);
      }),
      coarse_timer([](coarse_timer& self) noexcept { static_cast<responder&>(self).suspect_departure(); }),
      loop_(loop),
      wire_(wire),
      request_line_(std::move(request_line)),
      resume_(
          [](xf::detail::work& item) noexcept {
            responder& self = static_cast<errand&>(item).owner;
            self.waiting_ = false;
            self.when_idle_.unlink();
            self.disarm();
            self.wire_.wake();
          },
          *this),
      when_idle_([](xf::detail::work& item) noexcept { static_cast<errand&>(item).owner.cancel_awaited(); }, *this) {}

void responder::start(reply given) noexcept {
  response_ = std::move(given.now);
  reply_ = std::move(given.later);
}

void responder::advance() noexcept {
  const std::uint64_t held = held_back_.size() + wire_.unsent();
  if (!abandoned_ && written_ > held + report_.body_bytes) report_.body_bytes = written_ - held;
  for (int steps = 0; !waiting_ && !done(); ++steps) {
    if (steps == most_steps_in_a_turn) return wire_.wake_soon();
    try {
      if (!step()) break;
    } catch (...) {
      const xf::error failure = xf::detail::current_error();
      log(log_level::error, request_line_.view(), failure.message());
      break_off(failure);
    }
  }
  if (!hooks_.empty() && wire_.unsent() != 0) wire_.wake_when_sent();
}

// Returns whether another step may follow at once.
bool responder::step() {
  switch (phase_) {
    case phase::handling: return take_reply();
    case phase::streaming: return pump();
    case phase::joining:
      if (wait_for(producer_) || wait_for(reading_)) return false;
      if (reading_.state() == future_state::failed) static_cast<void>(error_of(reading_));
      response_.reset();
      phase_ = phase::flushing;
      return true;
    case phase::flushing: return flush();
    case phase::done: break;
  }
  return false;
}

bool responder::take_reply() {
  if (wait_for(reply_)) return false;
  if (response_) {
    send(*std::exchange(response_, std::nullopt));
  } else if (xf::detail::has_value(reply_)) {
    send(std::move(reply_).get());
  } else if (was_cancelled(reply_) && (abandoned_ || may_have_left_)) {
    break_off(xf::error::cancelled());
  } else {
    send(answer_for(error_of(reply_), request_line_.view()));
  }
  reply_ = {};
  return true;
}

void responder::send(response message) {
  hooks_ = std::move(access::hooks_of(message));
  response_ = std::move(message);
  if (abandoned_) return stop_body();
  if (access::tunnel_of(*response_) != nullptr && response_->status() < 300 && begin_tunnel()) return stop_body();

  promised_ = response_->body().size();
  if (!promised_) promised_ = h1::declared_length(response_->headers());
  if (const std::optional<xf::error> refusal = begin_body()) {
    report_.failure = refusal;
    if (body_source* source = access::source_of(response_->body())) producer_ = source->stop();
    response_ = answer_for(*refusal, request_line_.view());
    promised_ = response_->body().size();
  }

  // The head is all of an empty response, so like any last bytes it waits until the body has ended well.
  holds_head_ = reading_.valid() && promised_ == 0;
  if (!holds_head_) wire_.write_head(*response_, promised_);
  if (!wire_.carries_body(response_->status())) {
    wire_.write_end({});
    stop_body();
  } else if (access::source_of(response_->body()) == nullptr) {
    take_piece(std::move(access::bytes_of(response_->body())));
    take_piece(std::nullopt);
  } else {
    phase_ = phase::streaming;
  }
}

// Returns false after putting an answer that says why not in the response's place.
bool responder::begin_tunnel() {
  try {
    if (!wire_.opens_tunnel(response_->status())) {
      throw exception(error_kind::argument, "send a response",
                      "a tunnel needs a 101 to a request for an upgrade, or a 2xx to a CONNECT");
    }
    if (response_->status() == 101 && !response_->header("upgrade")) {
      throw exception(error_kind::argument, "send a response", "a 101 must name its protocol in Upgrade");
    }
  } catch (...) {
    report_.failure = xf::detail::current_error();
    response_ = answer_for(*report_.failure, request_line_.view());
    return false;
  }
  wire_.write_tunnel_head(*response_);
  tunnel_ = {std::move(access::tunnel_of(*response_)), std::move(hooks_)};
  return true;
}

// Until the head has gone, a response that cannot be sent can still become a proper answer.
std::optional<xf::error> responder::begin_body() {
  if (response_->status() < 200) {
    return xf::error(error_kind::argument, "send a response",
                     "a handler cannot answer with a status below 200, unless it is a 101 with a tunnel");
  }
  if (response_->status() < 400) {
    if (std::optional<xf::error> objection = wire_.objection(response_->status())) return objection;
  }
  body_source* const source = access::source_of(response_->body());
  if (source == nullptr || !wire_.carries_body(response_->status())) return std::nullopt;
  sends_file_ = source->is_file() && wire_.carries_files();
  if (sends_file_) return std::nullopt;
  source->note_draining(wire_.drain_notice());
  reading_ = response_->body().read();
  if (!reading_.done() || xf::detail::has_value(reading_)) return std::nullopt;
  return error_of(std::exchange(reading_, {}));
}

bool responder::pump() {
  if (!reading_.valid()) {
    if (!wire_.has_room()) {
      wire_.wake_when_sent();
      return false;
    }
    if (sends_file_ && pass_file_on()) return true;
    reading_ = response_->body().read();
  }
  if (wait_for(reading_)) return false;
  xfuture<piece> ended = std::move(reading_);
  if (xf::detail::has_value(ended)) {
    take_piece(std::move(ended).get());
    return true;
  }
  const xf::error failure = error_of(ended);
  if (!was_cancelled(ended)) log_unless_clients_fault(failure, request_line_.view());
  break_off(failure);
  return true;
}

// Its last bytes need not be held back, since a file that has them all cannot end badly.
bool responder::pass_file_on() {
  const std::optional<net::detail::file_range> range = access::source_of(response_->body())->take_cached_range();
  if (!range) return false;
  wire_.write_file(*range);
  written_ += range->size;
  return true;
}

void responder::take_piece(piece next) {
  const std::uint64_t total = written_ + (next ? next->size() : 0);
  if (promised_ && (next ? total > *promised_ : total != *promised_)) {
    throw exception(error_kind::state, "send a response",
                    "its body is not the " + std::to_string(*promised_) + " bytes that were announced");
  }
  if (!next) {
    if (holds_head_) wire_.write_head(*response_, promised_);
    if (!held_back_.empty()) wire_.write_data(std::move(held_back_));
    wire_.write_end(response_->body().trailers());
    return stop_body();
  }
  written_ = total;
  if (next->empty()) return;
  // With its last bytes the response looks whole, so a streamed body gets them out only by ending well.
  if (total == promised_) {
    held_back_ = std::move(*next);
  } else {
    wire_.write_data(std::move(*next));
  }
}

void responder::break_off(const xf::error& why) noexcept {
  if (!report_.failure) report_.failure = why;
  written_ -= std::exchange(held_back_, {}).size();
  if (!abandoned_) wire_.break_off();
  stop_body();
}

void responder::stop_body() noexcept {
  phase_ = phase::joining;
  reading_.cancel();
  if (!response_) return;
  if (body_source* source = access::source_of(response_->body())) producer_ = source->stop();
}

bool responder::flush() noexcept {
  if (!hooks_.empty() && !abandoned_) {
    if (wire_.unsent() != 0) return false;
    report_.body_bytes = written_;
  }
  hooks_.run(report_);
  phase_ = phase::done;
  return false;
}

// Returns whether it has to wait.
bool responder::wait_for(const any_future& awaited) noexcept {
  if (awaited.done()) return false;
  xf::detail::access::state_of(awaited)->set_supervisor(&loop_);
  waiting_ = awaited.add_watch(*this) == watch_status::pending;
  if (waiting_ && may_have_left_) suspect_departure();
  return waiting_;
}

void responder::abandon(const xf::error& why) noexcept {
  if (done() || std::exchange(abandoned_, true)) return;
  if (!report_.failure) report_.failure = why;
  reply_.cancel();
  if (phase_ == phase::streaming) stop_body();
}

// Reads of what has arrived, and what follows from them, are over by the time that the loop is idle.
void responder::suspect_departure() noexcept {
  may_have_left_ = true;
  when_idle_.unlink();
  steps_of_saves_ = active_save::steps();
  looks_left_ = most_looks_for_a_save;
  if (waiting_) loop_.when_idle(when_idle_);
}

// A loop that is never idle can catch a handler between two waits for the disk. So while any save moves on, it takes
// several looks to tell that this handler waits for something else.
void responder::cancel_awaited() noexcept {
  if (active_save::holds_up(reply_) || active_save::holds_up(reading_)) {
    return loop_.arm(*this, time_between_looks_at_a_save);
  }
  const bool a_save_moved = std::exchange(steps_of_saves_, active_save::steps()) != active_save::steps();
  if (a_save_moved && --looks_left_ != 0) return loop_.when_idle(when_idle_);
  reply_.cancel();
  reading_.cancel();
}

}  // namespace xf::http::detail
