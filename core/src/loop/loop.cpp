#include <xfuture/core/loop.hpp>

#include <xfuture/core/log.hpp>

#include "core/internal/loop_operation.hpp"

namespace xf {
namespace {

using detail::loop_core;

class drain_wait final : public detail::loop_operation<void>, private detail::work {
 public:
  explicit drain_wait(loop_core& drained)
      : loop_operation(drained), work([](work& self) noexcept { static_cast<drain_wait&>(self).resolve(); }) {}

 private:
  void start() noexcept override { loop().when_drained(*this); }
  void withdraw() noexcept override { unlink(); }
};

class turn_wait final : private detail::work, public detail::pooled {
 public:
  turn_wait()
      : work([](work& self) noexcept {
          bridge<void>& out = static_cast<turn_wait&>(self).out_;
          out.cancel_requested() ? out.cancel() : out.resolve();
        }) {}

  xfuture<void> launch(loop_core& core) noexcept {
    xfuture<void> future = out_.future();
    core.schedule(*this);
    out_.ready();
    return future;
  }

  static std::string describe() { return "its turn"; }

 private:
  bridge<void> out_{this};
};

}  // namespace

void loop_handle::execute(unique_function<void()> work) const {
  if (!work) throw exception(error_kind::argument, "execute", "the callable is empty");
  static_cast<void>(spawn([queued = std::move(work)] {
    queued();
    return resolved();
  }));
}

xfuture<void> loop_handle::drain() const {
  if (core_->is_current() && detail::this_thread.task != nullptr) {
    return failed<void>(error(error_kind::state, "drain", "a task would wait for itself: use a task group instead"));
  }
  return (new drain_wait(*core_))->launch();
}

driver loop_handle::driver() const noexcept { return core_->driver(); }

loop::loop(const loop_options& options) : loop(new loop_core(options)) {}

loop::loop(const detail::counted<detail::loop_host>& host, const loop_options& options)
    : loop(new loop_core(options, {.host = host})) {}

bool loop::step() {
  loop_core& core = *detail::access::core_of<loop_handle>(*this);
  core.check_may_drive("step a loop");
  const bool expected = core.expects_work();
  return core.step(expected ? clock::never : clock::now()) || expected;
}

bool loop::step_for(clock::duration limit) {
  return detail::access::core_of<loop_handle>(*this)->step(clock::after(limit));
}

xfuture<void> yield() {
  loop_core* const core = detail::this_thread.loop;
  if (core == nullptr) return failed<void>(loop_core::missing("yield"));
  return (new turn_wait)->launch(*core);
}

loop::~loop() {
  try {
    stop();
  } catch (...) {
    // Going on would leave suspended tasks with a loop that nobody runs.
    log(log_level::error, "cannot destroy a loop", detail::current_error().message());
    flush_logs();
    std::terminate();
  }
}

void loop::stop() { detail::access::core_of<loop_handle>(*this)->stop(); }

loop_handle this_loop() { return loop_handle(detail::counted<loop_core>(&loop_core::current("find the loop"))); }

}  // namespace xf
