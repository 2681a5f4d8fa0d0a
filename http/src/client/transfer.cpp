#include "http/src/client/transfer.hpp"

#include "http/internal/access.hpp"
#include "http/src/client/connector.hpp"
#include "http/src/client/failure.hpp"
#include "http/src/h1/writer.hpp"
#include "http/src/message/pairs.hpp"

namespace xf::http::detail {
namespace {

// A server need not know of 100 Continue, so the body goes anyway after this.
constexpr clock::duration patience_for_continue = std::chrono::seconds(1);
// A server is unlikely to have closed a connection within this time after the loop last looked.
constexpr clock::duration longest_unwatched_pause = std::chrono::milliseconds(10);
// Then the others get their turn, even if both bodies are always ready.
constexpr int most_transfer_steps = 64;

}  // namespace

xfuture<response> transfer::launch(client_core& client, outgoing&& message, call_settings&& settings) {
  xf::detail::loop_core& loop = client.loop_for(message.where);
  auto made = std::make_unique<transfer>(client, loop, std::move(message), std::move(settings));
  return (new operation(std::move(made)))->launch(xf::detail::budget_rule::ignore);
}

transfer::transfer(client_core& client, xf::detail::loop_core& loop, outgoing&& message,
                   call_settings&& settings) noexcept
    : watch([](watch& self) noexcept {
        auto& waiting = static_cast<transfer&>(self);
        waiting.loop_.post(waiting.resume_);
      }),
      coarse_timer([](coarse_timer& self) noexcept { static_cast<transfer&>(self).on_silence(); }),
      client_(&client),
      loop_(loop),
      settings_(std::move(settings)),
      message_(std::move(message)),
      resume_(
          [](xf::detail::work& item) noexcept {
            transfer& self = static_cast<errand&>(item).owner;
            self.watching_ = false;
            self.advance();
          },
          *this),
      yield_([](xf::detail::work& item) noexcept { static_cast<errand&>(item).owner.advance(); }, *this) {}

void transfer::start(operation& owner) noexcept {
  operation_ = &owner;
  loop_.add(static_cast<loop_resource&>(*this));
  try {
    if (settings_.deadline != clock::never) timer::arm(settings_.deadline);
    message_.add_defaults(options());
  } catch (...) {
    end_as(future_state::failed, xf::detail::current_error());
  }
  advance();
}

// It runs users' code, which may come back here. Only the outermost call takes steps, and that one may delete it.
void transfer::advance() noexcept {
  has_news_ = true;
  if (std::exchange(advancing_, true)) return;
  for (int steps = 0; std::exchange(has_news_, false) && stage_ != stage::done; ++steps) {
    if (steps == most_transfer_steps) {
      loop_.schedule(yield_);
      break;
    }
    try {
      if (step()) has_news_ = true;
    } catch (...) {
      end_as(future_state::failed, xf::detail::current_error());
      has_news_ = true;
    }
  }
  if (stage_ == stage::done) return conclude();
  advancing_ = false;
}

// Returns whether another step may follow at once.
bool transfer::step() {
  switch (stage_) {
    case stage::starting: join_queue(); return false;
    case stage::dialling: return finish_dial();
    case stage::awaiting_head: return take_head() || send();
    case stage::reading_body: {
      const bool received = take_body();
      return stage_ != stage::reading_body || send() || received;
    }
    case stage::leaving: return leave();
    case stage::queued:
    case stage::done: break;
  }
  return false;
}

void transfer::join_queue() {
  if (const std::optional<redirection> asked = std::exchange(redirection_, std::nullopt)) {
    message_.redirect(asked->status, asked->location.view(), options());
  }
  origin_ = &client_->origin_of(message_.where, h1::offers_upgrade(message_.fields));
  phase_ = request_phase::queued;
  // A loop that has not run for a while first has to hear which connections have been closed meanwhile.
  if (origin_->has_connections() && loop_.time_since_poll() > longest_unwatched_pause) {
    origin_ = nullptr;
    return loop_.when_idle(yield_);
  }
  stage_ = stage::queued;
  origin_->enqueue(*this);
}

void transfer::on_turn_to_dial() noexcept {
  stage_ = stage::dialling;
  try {
    dial_ = connect_to(message_.where, origin_->proxy(), origin_->mode(), options(), phase_);
  } catch (...) {
    std::exchange(origin_, nullptr)->dial_ended();
    end_as(future_state::failed, xf::detail::current_error());
  }
  advance();
}

bool transfer::finish_dial() {
  if (wait_for(dial_)) return false;
  // Only a loop that stops cancels it from outside.
  if (dial_.state() == future_state::cancelled) {
    end_as(future_state::closed, xf::error::closed());
    return true;
  }
  client_connection& made = make_connection(dial_.get(), origin_->mode(), options());
  dial_ = {};
  origin_->adopt(made, this);
  return true;
}

void transfer::on_connection(client_connection& granted) noexcept {
  const proxy_server* const proxy = std::exchange(origin_, nullptr)->proxy();
  needs_new_connection = false;
  phase_ = request_phase::sending;
  try {
    const outgoing_head head = message_.head_for(options(), proxy);
    wire_ = &granted.open(head, *this);
    was_sent_before_ = std::exchange(was_sent_, true);
    interim_heads_ = 0;
    stage_ = stage::awaiting_head;
    upload_.begin(head.body);
    const bool expects = head.body.has_body() && lists_token(message_.fields, "expect", "100-continue");
    sending_ = expects ? sending::awaits_continue : sending::under_way;
    if (expects) allow_silence(patience_for_continue);
  } catch (...) {
    end_as(future_state::failed, xf::detail::current_error());
  }
  advance();
}

bool transfer::send() {
  if (sending_ != sending::under_way || watching_) return false;
  switch (upload_.step(message_, *wire_)) {
    case upload::progress::moved:
      // A server that echoes is not silent by its own fault while the request is still coming.
      if (coarse_timer::armed()) allow_silence(settings_.body_timeout);
      return true;
    case upload::progress::stuck: return upload_.awaited() != nullptr && !wait_for(*upload_.awaited());
    case upload::progress::ended: break;
  }
  sending_ = sending::over;
  if (stage_ == stage::awaiting_head) {
    phase_ = request_phase::waiting;
    allow_silence(settings_.head_timeout);
  }
  return false;
}

// Returns whether it has to wait. There is one watch, since an attempt's dial and its upload never overlap.
bool transfer::wait_for(const any_future& awaited) noexcept {
  if (watching_ || awaited.done()) return watching_;
  xf::detail::access::state_of(awaited)->set_supervisor(&loop_);
  watching_ = awaited.add_watch(*this) == watch_status::pending;
  return watching_;
}

void transfer::end_as(future_state ending, const xf::error& cause) noexcept {
  if (ending_ != future_state::pending) return;
  ending_ = ending;
  failure_ = request_failure(message_.method, message_.where, phase_, was_sent_, cause);
  stage_ = stage::leaving;
  // At once, so that no connection is given to it any more.
  if (pool_waiter::linked()) {
    std::exchange(origin_, nullptr)->withdraw(*this);
  } else if (!dial_.valid()) {
    origin_ = nullptr;
  }
}

bool transfer::leave() noexcept {
  coarse_timer::disarm();
  sending_ = sending::over;
  dial_.cancel();
  upload_.stop(message_);
  const bool must_leave_nothing = failure_ && (operation_ != nullptr || streamed_ != nullptr);
  if (wire_ != nullptr && (!must_leave_nothing || wire_->break_off())) std::exchange(wire_, nullptr)->release();
  if (wait_for(dial_)) return false;
  if (dial_.valid()) {
    // A connection that was made in spite of all is the pool's.
    origin& dialled = *std::exchange(origin_, nullptr);
    try {
      dialled.adopt(make_connection(std::exchange(dial_, {}).get(), dialled.mode(), options()), nullptr);
    } catch (...) {
      dialled.dial_ended();
    }
  }
  if (const any_future* producing = upload_.awaited()) return !wait_for(*producing);
  upload_.stop(message_);
  if (wire_ != nullptr) return false;
  stage_ = ending_ == future_state::pending ? stage::starting : stage::done;
  return true;
}

void transfer::conclude() noexcept {
  timer::disarm();
  loop_resource::unlink();
  if (incoming_body* const body = std::exchange(streamed_, nullptr)) {
    failure_ ? body->fail(*failure_) : body->finish(std::move(trailers_));
  }
  operation* const waiting = operation_;
  const future_state ending = ending_;
  const std::optional<xf::error> failure = std::move(failure_);
  std::optional<response> answer = failure ? std::nullopt : std::move(answer_);
  delete this;
  if (waiting == nullptr) return;
  if (!failure) return waiting->resolve(std::move(*answer));
  if (ending == future_state::closed) return waiting->close();
  ending == future_state::cancelled ? waiting->cancel(*failure) : waiting->fail(*failure);
}

void transfer::on_time() noexcept {
  end_as(future_state::failed, xf::error(error_kind::timeout, "", "the deadline passed"));
  advance();
}

void transfer::on_silence() noexcept {
  if (sending_ == sending::awaits_continue) {
    sending_ = sending::under_way;
  } else if (stage_ == stage::awaiting_head) {
    end_as(future_state::failed, xf::error(error_kind::timeout, "", "no answer came within the head timeout"));
  } else if (streamed_ == nullptr || streamed_->wanted()) {
    end_as(future_state::failed, xf::error(error_kind::timeout, "", "nothing came within the body timeout"));
  }
  advance();
}

// The body is told first, since it is stopped next and would then be gone without a word.
void transfer::on_loop_stop() noexcept {
  end_as(future_state::closed, xf::error::closed());
  advancing_ = true;
  if (streamed_ != nullptr) std::exchange(streamed_, nullptr)->fail(failure_.value_or(xf::error::closed()));
  advancing_ = false;
  advance();
}

}  // namespace xf::http::detail
