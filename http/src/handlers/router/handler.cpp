#include <xfuture/http/handler.hpp>

#include <xfuture/http/router.hpp>

#include "http/internal/access.hpp"
#include "http/src/handlers/router/kept_reply.hpp"
#include "http/src/handlers/router/reply_steps.hpp"

namespace xf::http {

xfuture<response> next::answer(request incoming) const {
  detail::asked_request asked(incoming);
  detail::follower_room<detail::answered_reply> room;
  xfuture<response> given = (*this)(std::move(incoming));
  if (xf::detail::has_value(given) && !asked.has_hooks()) return given;
  return room.follow(std::move(given), std::move(asked), detail::reply_steps());
}

void detail::refuse_empty_callable(std::string_view what) {
  throw exception(error_kind::argument, what, "the callable is empty");
}

xfuture<response> handler::operator()(request incoming) const {
  return detail::call_keeping(*core_, incoming, [&] { return core_->call(std::move(incoming)); });
}

void detail::held_call::promise_type::destroy_frame(watch& self) noexcept {
  std::coroutine_handle<promise_type>::from_promise(static_cast<promise_type&>(self)).destroy();
}

void detail::held_call::start() const {
  frame.resume();
  promise_type& call = frame.promise();
  if (!call.answer.done() && call.answer.add_watch(call) == watch_status::pending) return;
  const std::exception_ptr thrown = std::move(call.thrown);
  frame.destroy();
  if (thrown) std::rethrow_exception(thrown);
}

}  // namespace xf::http
