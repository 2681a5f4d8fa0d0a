#include <xfuture/core/signal.hpp>

#include "core/internal/queued_operation.hpp"
#include "core/src/loop/signal_pipe.hpp"

namespace xf {
namespace detail {

class signal_wait;

/// Watches its pipe only while someone waits, so that at any other time it can be destroyed on any thread.
class signal_queue final : private descriptor_observer {
 public:
  explicit signal_queue(std::initializer_list<int> numbers)
      : loop_(&loop_core::current("catch signals")), pipe_(numbers) {}

  loop_core& loop() const noexcept { return *loop_; }

  /// These two are for the loop's thread.
  void add(signal_wait& wait) noexcept;
  void remove(signal_wait& wait) noexcept;

  use_count handles;

 private:
  void on_ready(readiness /*condition*/) noexcept override { serve(); }
  void serve() noexcept;

  const counted<loop_core> loop_;
  signal_pipe pipe_;
  wait_queue<signal_wait> waits_;
  descriptor_watch::pointer watch_;
};

class signal_wait final : public queued_operation<int, signal_queue, waiter>, private loop_resource {
 public:
  explicit signal_wait(signal_queue& queue) : queued_operation(queue) {}

 private:
  std::string describe() const override { return "a signal"; }

  void start() noexcept override {
    loop().add(static_cast<loop_resource&>(*this));
    core().add(*this);
  }
  void withdraw() noexcept override {
    loop_resource::unlink();
    core().remove(*this);
  }
  void on_loop_stop() noexcept override { close(); }
};

void signal_queue::add(signal_wait& wait) noexcept {
  waits_.push_back(wait);
  serve();
}

void signal_queue::remove(signal_wait& wait) noexcept {
  wait.waiter::unlink();
  if (waits_.empty()) watch_.reset();
}

void signal_queue::serve() noexcept {
  const counted<signal_queue> alive(this);
  waits_.serve([this](signal_wait& first) {
    if (const std::optional<int> number = pipe_.take()) {
      first.resolve(*number);
      return true;
    }
    try {
      if (watch_ == nullptr) watch_ = loop_->poller().watch(pipe_.read_end(), *this);
    } catch (...) {
      first.fail(current_error());
      return true;
    }
    watch_->await(readiness::readable);
    return false;
  });
}

void retain(signal_queue& queue) noexcept { queue.handles.add(); }

void release(signal_queue& queue) noexcept {
  if (queue.handles.drop()) delete &queue;
}

}  // namespace detail

signal_set::signal_set(std::initializer_list<int> numbers)
    : queue_(detail::counted<detail::signal_queue>::adopt(new detail::signal_queue(numbers))) {}

xfuture<int> signal_set::next() const { return (new detail::signal_wait(*queue_))->launch_in_order(); }

xfuture<int> signal(int number) {
  try {
    return signal_set({number}).next();
  } catch (const exception& refused) {
    return failed<int>(refused.error());
  }
}

}  // namespace xf
