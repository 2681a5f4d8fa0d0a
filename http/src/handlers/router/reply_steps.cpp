#include "http/src/handlers/router/reply_steps.hpp"

#include <memory>

namespace xf::http::detail {

void reply_steps::apply(response& answer, const asked_request& asked) {
  asked.review(answer);
  while (last_ != nullptr) {
    const std::unique_ptr<step> due(std::exchange(last_, last_->earlier));
    try {
      due->apply(answer);
    } catch (...) {
      answer = asked.answer_to(xf::detail::current_error());
    }
  }
}

void reply_steps::cancel(const request_data& asked) {
  for (step* each = last_; each != nullptr; each = each->earlier) each->on_cancel(asked);
  drop();
}

response response_of(xfuture<response> ended, const asked_request& asked) {
  return xf::detail::has_value(ended) ? std::move(ended).get() : asked.answer_to(xf::detail::error_of(ended));
}

answered_reply::answered_reply(asked_request asked, reply_steps steps)
    : work([](work& self) noexcept { static_cast<answered_reply&>(self).finish(); }),
      asked_(std::move(asked)),
      steps_(std::move(steps)),
      home_(steps_.empty() && !asked_.has_hooks() ? nullptr : xf::detail::this_thread.loop) {}

// The loop may finish this object before `post` has returned, hence the copy of its handle.
void answered_reply::source_ended() noexcept {
  if (!home_ || home_->is_current() || !counted(home_)->post(*this)) finish();
}

void answered_reply::finish() noexcept {
  const local_scope inherited = std::move(locals_).enter();
  try {
    if (!xf::detail::has_value(source) && out_.cancel_requested() &&
        xf::detail::error_of(source).is(error_kind::cancelled)) {
      steps_.cancel(asked_.data());
      out_.cancel();
      return;
    }
    // A cancellation on another thread may still be using `source`, so its handle stays.
    response answer =
        xf::detail::has_value(source) ? std::move(source).get() : asked_.answer_to(xf::detail::error_of(source));
    steps_.apply(answer, asked_);
    out_.resolve(std::move(answer));
  } catch (...) {
    steps_.drop();
    out_.fail(xf::detail::current_error());
  }
}

}  // namespace xf::http::detail
