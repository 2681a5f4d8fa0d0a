#include <xfuture/http/handler.hpp>

#include <xfuture/core/detail/follower.hpp>
#include <xfuture/http/router.hpp>

#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/handlers/router/kept_reply.hpp"

namespace xf::http {
namespace {

class answered_reply final : public xf::detail::follower<response> {
 public:
  explicit answered_reply(bytes request_line) : request_line_(std::move(request_line)) {}

  xfuture<response> source;

 private:
  void source_ended() noexcept override {
    try {
      result<response> outcome = std::move(source).result();
      if (outcome) {
        out_.resolve(std::move(outcome).value());
      } else if (out_.cancel_requested() && outcome.error().is(error_kind::cancelled)) {
        out_.cancel();
      } else {
        out_.resolve(detail::answer_for(outcome.error(), request_line_.view()));
      }
    } catch (...) {
      out_.fail(xf::detail::current_error());
    }
  }

  bytes request_line_;
};

}  // namespace

xfuture<response> next::answer(request incoming) const {
  xf::detail::byte_buffer line;
  line.append(incoming.method());
  line.append(" ");
  line.append(detail::access::data_of(incoming).raw_path);
  auto answering = std::make_unique<answered_reply>(line.take());
  answering->source = (*this)(std::move(incoming));
  answered_reply* const started = answering.release();
  return started->follow(started->source, xf::detail::cancellation::forward);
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
