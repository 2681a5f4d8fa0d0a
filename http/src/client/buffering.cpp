#include <string>

#include "core/internal/ending.hpp"
#include "http/src/client/held_connection.hpp"
#include "http/src/client/wrappers.hpp"

namespace xf::http::detail {

void buffering::on_answer(response&& answer) {
  const body& content = answer.body();
  const bool is_here = content.in_memory() && content.size() <= call_.settings.max_buffered_body;
  if (!call_.settings.buffered || is_here || held_connection::in(content)) return step::on_answer(std::move(answer));
  if (!content.in_memory()) charge_ = memory_charge(access::source_of(content)->account());
  answer_ = std::move(answer);
  read_on();
}

// It reserves nothing by the announced size, which costs a peer nothing to claim.
void buffering::read_on() {
  body& content = answer_->body();
  const std::size_t limit = call_.settings.max_buffered_body;
  for (piece next = bytes(); next; next = std::exchange(reading_, {}).get()) {
    charge_.require(pieces_.size() + next->size());
    pieces_.join(std::move(*next));
    if (!reading_.valid()) {
      if (pieces_.size() + content.size().value_or(0) > limit) {
        throw exception(error_kind::range, "", "the body is larger than " + std::to_string(limit) + " bytes");
      }
      reading_ = content.read();
    }
    if (watch_.wait_for(reading_, call_.loop)) return;
    if (xf::detail::has_value(reading_)) continue;
    // A body's own errors name the request. Only a loop that stops ends a read in any other way.
    const xf::error why = xf::detail::error_of(reading_);
    const future_state ending = reading_.state() == future_state::failed ? future_state::failed : future_state::closed;
    return step::on_failure(phase_of(why) ? early_ending{ending, why} : call_.ending_for(ending, why));
  }
  charge_.set(0);
  body whole = pieces_.take_all();
  whole.set_trailers(content.trailers());
  content = std::move(whole);
  step::on_answer(*std::exchange(answer_, std::nullopt));
}

bool buffering::let_go() noexcept {
  const bool has_inner_ended = step::let_go();
  reading_.cancel();
  if (watch_.wait_for(reading_, call_.loop)) return false;
  if (reading_.state() == future_state::failed) static_cast<void>(xf::detail::error_of(reading_));
  return has_inner_ended;
}

}  // namespace xf::http::detail
