#pragma once

#include <utility>

#include <xfuture/http/handler.hpp>

#include "core/internal/ending.hpp"
#include "core/internal/loop_core.hpp"
#include "http/src/handlers/router/error_hooks.hpp"
#include "http/src/handlers/router/follower_room.hpp"

namespace xf::http::detail {

/// What middleware has left to do to a response, on the request's loop. The latest step comes first. If the request is
/// cancelled and so has no response, the steps are only destroyed.
class reply_steps {
 public:
  reply_steps() noexcept = default;
  reply_steps(reply_steps&& other) noexcept : last_(std::exchange(other.last_, nullptr)) {}
  reply_steps& operator=(reply_steps&&) = delete;
  ~reply_steps() { drop(); }

  /// `function` takes a `response&`. What it throws becomes the response for the earlier steps.
  /// It may have a method `on_cancel`, which gets the request's data if there will be no response.
  template <class F>
  void add(F function) {
    struct calling final : step {
      explicit calling(F&& given) noexcept : kept(std::move(given)) {}
      void apply(response& answer) override { kept(answer); }
      void on_cancel([[maybe_unused]] const request_data& asked) override {
        if constexpr (requires(F& given) { given.on_cancel(asked); }) kept.on_cancel(asked);
      }
      F kept;
    };
    step* const added = new calling(std::move(function));
    added->earlier = std::exchange(last_, added);
  }

  bool empty() const noexcept { return last_ == nullptr; }
  /// The error hooks come first, so that middleware works on what the client will get.
  void apply(response& answer, const asked_request& asked);
  void cancel(const request_data& asked);
  void drop() noexcept {
    while (last_ != nullptr) delete std::exchange(last_, last_->earlier);
  }

 private:
  struct step : xf::detail::pooled {
    virtual ~step() = default;
    virtual void apply(response& answer) = 0;
    virtual void on_cancel(const request_data& asked) = 0;
    step* earlier = nullptr;
  };

  step* last_ = nullptr;
};

/// The value of `ended`, or else the response that the server would send for its failure, which is logged.
response response_of(xfuture<response> ended, const asked_request& asked);

/// Turns its source's failure into a response, unless that confirms a cancellation, and then applies the steps.
class answered_reply final : public xf::detail::follower<response>, private xf::detail::work {
 public:
  answered_reply(asked_request asked, reply_steps steps);

  xfuture<response> source;

 private:
  void source_ended() noexcept override;
  void finish() noexcept;

  asked_request asked_;
  reply_steps steps_;
  task_locals locals_ = task_locals::current();
  xf::detail::counted<xf::detail::loop_core> home_;  // null with no steps and no hooks, or on no loop
};

/// Gives the reply of `call`, which takes `incoming`, after the steps that `call` has added to the list that it gets.
/// A failure passes through if there are none, unless this is the last place where the error hooks can answer it.
template <class Call>
reply call_with_steps(const request& incoming, Call call, bool ends_error_scope = false) {
  asked_request asked(incoming);
  const local_scope until_return = task_locals::current().enter();  // a filter may replace them
  reply_steps steps;
  follower_room<answered_reply> room;
  reply given = [&]() -> reply {
    try {
      return call(steps);
    } catch (...) {
      return failed<response>(xf::detail::current_error());
    }
  }();
  if (steps.empty() && !ends_error_scope) return given;
  if (!given.now && given.later.done()) given.now = response_of(std::move(given.later), asked);
  if (given.now) {
    steps.apply(*given.now, asked);
  } else {
    given.later = room.follow(std::move(given.later), std::move(asked), std::move(steps));
  }
  return given;
}

}  // namespace xf::http::detail
