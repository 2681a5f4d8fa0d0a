#include <xfuture/core/time.hpp>

#include <optional>

#include "core/internal/loop_operation.hpp"

namespace xf {
namespace {

using detail::loop_core;

class sleeper final : public detail::loop_operation<void>, private detail::timer, private detail::loop_resource {
 public:
  sleeper(loop_core& owner, clock::time_point deadline) : loop_operation(owner), deadline_(deadline) {}

 private:
  void start() noexcept override {
    try {
      arm(deadline_);
      loop().add(static_cast<loop_resource&>(*this));
    } catch (...) {
      fail(detail::current_error());
    }
  }
  void withdraw() noexcept override {
    disarm();
    unlink();
  }
  // A late loop fires many timers in one round, and an earlier one may have sent a cancel that is still queued.
  void on_time() noexcept override { cancel_requested() ? cancel() : resolve(); }
  void on_loop_stop() noexcept override { close(); }
  bool reaches_outside() const noexcept override { return false; }
  std::string describe() const override { return "sleep"; }

  clock::time_point deadline_;
};

/// Resolves with whether `stop` had been requested when it heard of the end.
class ending_observer final : public detail::follower<bool> {
 public:
  ending_observer(any_future observed, token stop) : source(std::move(observed)), stop_(std::move(stop)) {}

  any_future source;

 private:
  void source_ended() noexcept override { out_.resolve(stop_.requested()); }

  token stop_;
};

// Of the end and the token, the callback of whichever came first may still wait behind others when the second is heard.
class bystander_wait final : public detail::chained_task<wait_status>, private detail::timer {
 public:
  bystander_wait(any_future awaited, clock::time_point deadline, const token& stop) : awaited_(std::move(awaited)) {
    if (deadline != clock::never) arm(deadline);
    auto* observer = new ending_observer(awaited_, stop);
    ending_ = observer->observe(observer->source);
    on_stop_.emplace(stop, [this] { on_stop(); });
  }

  void start() noexcept { await(ending_); }

 private:
  void on_time() noexcept override { timed_out_ = ending_.cancel(); }

  void on_stop() noexcept {
    if (!awaited_.done()) {
      ending_.cancel();
    } else if (!ending_.done()) {
      ended_before_stop_ = true;
    }
  }

  void step() noexcept override {
    disarm();
    on_stop_.reset();
    if (ending_.state() == future_state::resolved) {
      out().resolve(ending_.get() && !ended_before_stop_ ? wait_status::cancelled : wait_status::ok);
    } else {
      out().resolve(timed_out_ ? wait_status::timeout : wait_status::cancelled);
    }
  }

  const any_future awaited_;
  xfuture<bool> ending_;
  bool ended_before_stop_ = false;
  std::optional<token_callback> on_stop_;
  bool timed_out_ = false;
};

}  // namespace

error detail::deadline_passed() noexcept { return {error_kind::timeout, "timeout", "the deadline passed"}; }

xfuture<void> sleep_until(clock::time_point deadline) {
  try {
    return (new sleeper(loop_core::current("sleep"), deadline))->launch();
  } catch (const exception& no_loop) {
    return failed<void>(no_loop.error());
  }
}

xfuture<wait_status> wait(any_future awaited, clock::time_point deadline, const token& stop) {
  if (!awaited.valid()) return failed<wait_status>(error(error_kind::state, "wait", "the future is empty"));
  if (awaited.done()) return resolved(wait_status::ok);
  try {
    auto* operation = new bystander_wait(std::move(awaited), deadline, stop);
    xfuture<wait_status> future = operation->future();
    operation->start();
    return future;
  } catch (const exception& no_loop) {
    return failed<wait_status>(no_loop.error());
  }
}

}  // namespace xf
