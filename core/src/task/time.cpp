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
  void on_time() noexcept override { resolve(); }
  void on_loop_stop() noexcept override { close(); }
  bool reaches_outside() const noexcept override { return false; }
  std::string describe() const override { return "sleep"; }

  clock::time_point deadline_;
};

class ending_observer final : public detail::follower<void> {
 public:
  explicit ending_observer(any_future observed) : source(std::move(observed)) {}

  any_future source;

 private:
  void source_ended() noexcept override { out_.resolve(); }
};

class bystander_wait final : public detail::chained_task<wait_status>, private detail::timer {
 public:
  bystander_wait(any_future awaited, clock::time_point deadline, const token& stop) {
    if (deadline != clock::never) arm(deadline);
    auto* observer = new ending_observer(std::move(awaited));
    ending_ = observer->observe(observer->source);
    on_stop_.emplace(stop, [this] { ending_.cancel(); });
  }

  void start() noexcept { await(ending_); }

 private:
  void on_time() noexcept override { timed_out_ = ending_.cancel(); }

  void step() noexcept override {
    disarm();
    const wait_status early = timed_out_ ? wait_status::timeout : wait_status::cancelled;
    out().resolve(ending_.state() == future_state::resolved ? wait_status::ok : early);
  }

  xfuture<void> ending_;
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
