#include <xfuture/core/signal.hpp>

#include "core/internal/loop_operation.hpp"
#include "core/src/loop/signal_pipe.hpp"

namespace xf {
namespace detail {

class signal_wait;

/// Watches its pipe only while someone waits, so that at any other time it can be destroyed on any thread.
class signal_queue final : private descriptor_observer {
 public:
  explicit signal_queue(std::initializer_list<int> numbers)
      : loop(&loop_core::current("catch signals")), pipe_(numbers) {}

  /// These two are for the loop's thread.
  void add(signal_wait& wait);
  void remove(signal_wait& wait) noexcept;

  use_count handles;
  const counted<loop_core> loop;

 private:
  void on_ready(readiness condition) noexcept override;

  signal_pipe pipe_;
  list<signal_wait> waits_;
  descriptor_watch::pointer watch_;
};

class signal_wait final : public loop_operation<int>, public list_node<signal_wait>, private loop_resource {
 public:
  explicit signal_wait(signal_queue& queue) : loop_operation(*queue.loop), queue_(&queue) {}

 private:
  void start() noexcept override {
    try {
      loop().add(static_cast<loop_resource&>(*this));
      queue_->add(*this);
    } catch (...) {
      fail(current_error());
    }
  }
  void withdraw() noexcept override {
    loop_resource::unlink();
    queue_->remove(*this);
  }
  void on_loop_stop() noexcept override { close(); }

  counted<signal_queue> queue_;
};

void signal_queue::add(signal_wait& wait) {
  if (waits_.empty()) {
    if (const std::optional<int> number = pipe_.take()) return wait.resolve(*number);
    watch_ = loop->poller().watch(pipe_.read_end(), *this);
    watch_->await(readiness::readable);
  }
  waits_.push_back(wait);
}

void signal_queue::remove(signal_wait& wait) noexcept {
  wait.list_node<signal_wait>::unlink();
  if (waits_.empty()) watch_.reset();
}

void signal_queue::on_ready(readiness /*condition*/) noexcept {
  const counted<signal_queue> alive(this);
  while (signal_wait* wait = waits_.front()) {
    const std::optional<int> number = pipe_.take();
    if (!number) return watch_->await(readiness::readable);
    wait->resolve(*number);
  }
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
