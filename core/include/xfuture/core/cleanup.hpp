#pragma once

#include <utility>

#include <xfuture/core/detail/job_task.hpp>

// Ways to keep a request to cancel from going where it normally would.
namespace xf {
namespace detail {

template <class Body, class Cleanup>
class cleaned_up final : public chained_task<eventual_value<Body>> {
 public:
  cleaned_up(Body body, Cleanup cleanup) : body_(std::move(body)), cleanup_(std::move(cleanup)) {}

  void start() noexcept {
    call(body_, outcome_);
    this->await(outcome_);
  }

 private:
  template <class F, class Future>
  void call(F& function, Future& returned) noexcept {
    try {
      returned = call_as_future(function);
    } catch (...) {
      failure_ = current_error();
    }
  }

  void step() noexcept override {
    if (!std::exchange(cleaning_, true)) {
      {
        const job_shield in_case_it_waits;
        const local_scope inherited = this->locals().enter();
        call(cleanup_, cleaned_);
      }
      return this->await(cleaned_, cancellation::shield);
    }
    if (failure_) {
      this->out().fail(*failure_);
    } else if (outcome_.state() == future_state::resolved && cleaned_.valid() &&
               cleaned_.state() != future_state::resolved) {
      this->out().fail(access::state_of(cleaned_)->read_error());
    } else {
      forward_ending(outcome_, this->out());
    }
  }

  Body body_;
  Cleanup cleanup_;
  xfuture<eventual_value<Body>> outcome_;
  xfuture<eventual_value<Cleanup>> cleaned_;
  std::optional<error> failure_;
  bool cleaning_ = false;
};

}  // namespace detail

/// Ends as `source` does, and never passes a request to cancel on to it. Any thread.
template <class T>
xfuture<T> shield(xfuture<T> source) {
  if (source.done()) return source;
  auto* operation = new detail::mirror<T>(std::move(source));
  return operation->follow(operation->source, detail::cancellation::shield);
}

/// Ends as `source` does, but cancelling ends it at once as `cancelled` and leaves `source` alone.
/// For a future that others wait for too. Any thread.
template <class T>
xfuture<T> observe(xfuture<T> source) {
  if (source.done()) return source;
  auto* operation = new detail::mirror<T>(std::move(source));
  return operation->observe(operation->source);
}

/// Calls `body` now, and `cleanup` on this loop once the body has ended in any way. Each may return a future.
/// Cancelling reaches the body and never the clean-up. It ends as the body did, after the clean-up, and owns both until
/// then. A failed clean-up fails it if the body resolved, and is logged otherwise.
template <class Body, class Cleanup>
xfuture<detail::eventual_value<Body>> with_cleanup(Body body, Cleanup cleanup) {
  if (detail::is_empty_callable(body) || detail::is_empty_callable(cleanup)) {
    return failed<detail::eventual_value<Body>>(error(error_kind::argument, "with_cleanup", "a callable is empty"));
  }
  auto* operation = new detail::cleaned_up<Body, Cleanup>(std::move(body), std::move(cleanup));
  auto future = operation->future();
  operation->start();
  return future;
}

}  // namespace xf
