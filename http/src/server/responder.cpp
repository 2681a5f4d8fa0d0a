#include "http/src/server/responder.hpp"

#include <xfuture/core/log.hpp>

#include "core/internal/ending.hpp"
#include "http/internal/offloaded_work.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/message/semantics.hpp"
#include "http/src/server/server_exchange.hpp"

namespace xf::http::detail {
namespace {

using xf::detail::error_of;

constexpr clock::duration time_between_looks_at_work = std::chrono::milliseconds(10);
constexpr std::uint8_t most_looks_for_work = 16;

bool was_cancelled(const any_future& ended) noexcept {
  if (!ended.valid() || !xf::detail::access::state_of(ended)->cancel_requested()) return false;
  return ended.state() == future_state::cancelled || error_of(ended).is(error_kind::cancelled);
}

std::optional<std::uint64_t> length_of(const response& message) noexcept {
  const std::optional<std::uint64_t> size = message.body().size();
  return size ? size : declared_length(message.headers());
}

task_locals locals_of(const std::optional<response>& message) noexcept {
  const body_source* const source = message ? access::source_of(message->body()) : nullptr;
  return source != nullptr ? source->locals : task_locals();
}

}  // namespace

responder::responder(server_exchange& owner, reply given) noexcept
    : owner_(owner),
      reply_watch_(owner),
      reply_(std::move(given.later)),
      response_(std::move(given.now)),
      sender_(owner) {}

bool responder::advance() noexcept {
  try {
    if (phase_ == phase::handling && !reply_watch_.wait_for(reply_, owner_.loop())) take_reply();
    if (phase_ == phase::streaming) pump();
  } catch (...) {
    const xf::error failure = xf::detail::current_error();
    const any_future& read = sender_.reading();
    const local_scope for_the_log = locals_of(response_).enter();
    if (!read.valid()) xf::detail::log_without_waiting(log_level::error, owner_.request_line(), failure.message());
    if (read.valid() && !was_cancelled(read)) log_unless_clients_fault(failure, owner_.request_line());
    break_off(failure);
  }
  if (phase_ == phase::joining && sender_.joined()) return true;
  if (may_have_left_) look_when_idle();
  return false;
}

void responder::take_reply() {
  if (xf::detail::has_value(reply_)) response_ = std::move(reply_).get();
  const xfuture<response> ended = std::exchange(reply_, {});
  if (!response_ && was_cancelled(ended) && (abandoned_ || may_have_left_)) return break_off(xf::error::cancelled());
  if (!response_) response_ = answer_for(error_of(ended), owner_.request_line());
  send();
}

void responder::send() {
  owner_.take_hooks(*response_);
  sender_.begin(response_->body(), length_of(*response_));
  if (abandoned_) return stop_body();
  if (access::tunnel_of(*response_) != nullptr && response_->status() < 300 && begin_tunnel()) return stop_body();
  const std::optional<std::uint64_t> length = length_of(*response_);
  const std::optional<xf::error> refusal = begin_body();
  if (refusal) answer_instead(*refusal);

  // The head is all of an empty response, so like any last bytes it waits until the body has ended well.
  holds_head_ = sender_.reading().valid() && length == 0;
  phase_ = phase::streaming;
  if (!holds_head_ && !owner_.send_head(*response_, refusal ? length_of(*response_) : length)) stop_body();
}

// Returns false after putting an answer that says why not in the response's place.
bool responder::begin_tunnel() {
  try {
    owner_.check_tunnel(response_->status());
    if (response_->status() == 101 && !response_->header("upgrade")) {
      throw exception(error_kind::argument, "send a response", "a 101 must name its protocol in Upgrade");
    }
  } catch (...) {
    answer_instead(xf::detail::current_error());
    return false;
  }
  owner_.send_tunnel_head(*response_);
  return true;
}

// Until the head has gone, a response that cannot be sent can still become a proper answer.
std::optional<xf::error> responder::begin_body() {
  if (response_->status() < 200) {
    return xf::error(error_kind::argument, "send a response",
                     "a handler cannot answer with a status below 200, unless it is a 101 with a tunnel");
  }
  if (std::optional<xf::error> objection = owner_.objection(*response_)) return objection;
  if (response_->body().in_memory() || !owner_.carries_body(response_->status())) return std::nullopt;
  access::source_of(response_->body())->note_draining(owner_.drain_notice());
  return sender_.read_ahead();
}

void responder::answer_instead(const xf::error& why) {
  owner_.note_failure(why);
  sender_.stop();
  const local_scope for_the_log = locals_of(response_).enter();
  response_ = answer_for(why, owner_.request_line());
  sender_.begin(response_->body(), length_of(*response_));
}

void responder::pump() {
  if (!sender_.pump()) return;
  if (!holds_head_ || owner_.send_head(*response_, 0)) sender_.finish();
  stop_body();
}

void responder::break_off(const xf::error& why) noexcept {
  owner_.note_failure(why);
  if (!abandoned_) owner_.stream().break_off();
  stop_body();
}

void responder::stop_body() noexcept {
  phase_ = phase::joining;
  sender_.stop();
}

void responder::abandon(const xf::error& why) noexcept {
  if (std::exchange(abandoned_, true)) return;
  owner_.note_failure(why);
  reply_.cancel();
  if (phase_ == phase::streaming) stop_body();
}

// Reads of what has arrived, and what follows from them, are over by the time that the loop is idle.
void responder::look_when_idle() noexcept {
  when_idle_.unlink();
  after_work_.disarm();
  steps_of_work_ = offloaded_work::steps();
  looks_left_ = most_looks_for_work;
  if (reply_watch_.waiting() || sender_.waiting()) owner_.loop().when_idle(when_idle_);
}

// A loop that is never idle can catch a handler between two waits for the disk. So while any such work moves on, it
// takes several looks to tell that this handler waits for something else.
void responder::cancel_awaited() noexcept {
  if (offloaded_work::holds_up(reply_) || offloaded_work::holds_up(sender_.reading())) {
    return owner_.loop().arm(after_work_, time_between_looks_at_work);
  }
  const bool work_moved = std::exchange(steps_of_work_, offloaded_work::steps()) != offloaded_work::steps();
  if (work_moved && --looks_left_ != 0) return owner_.loop().when_idle(when_idle_);
  reply_.cancel();
  sender_.cancel_read();
}

}  // namespace xf::http::detail
