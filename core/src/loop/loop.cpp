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

}  // namespace

xfuture<void> loop_handle::drain() const {
  if (core_->is_current() && detail::this_thread.task != nullptr) {
    return failed<void>(error(error_kind::state, "drain", "a task would wait for itself: use a task group instead"));
  }
  return (new drain_wait(*core_))->launch();
}

driver loop_handle::driver() const noexcept { return core_->driver(); }

loop::loop(const loop_options& options) : loop_handle(detail::counted<loop_core>::adopt(new loop_core(options))) {}

loop::~loop() {
  try {
    stop();
  } catch (...) {
    // Going on would leave suspended tasks with a loop that nobody runs.
    log(log_level::error, "cannot destroy a loop", detail::current_error().message());
    std::terminate();
  }
}

void loop::stop() { detail::access::core_of<loop_handle>(*this)->stop(); }

loop_handle this_loop() { return loop_handle(detail::counted<loop_core>(&loop_core::current("find the loop"))); }

}  // namespace xf
