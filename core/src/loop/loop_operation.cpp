#include "core/internal/loop_operation.hpp"

namespace xf::detail {

void loop_operation_base::launch(bridge_base& out, route way) noexcept {
  out_ = &out;
  out.set_hook([this] {
    const std::lock_guard guard(cancel_lock_);
    if (!reporting_) cancel_posted_ = loop_.post(cancel_);
  });
  if (way == route::at_once) {
    run_start(start_);
  } else if (way == route::queued ? !loop_.operations().push(start_) : !loop_.post(start_)) {
    close();
  }
  out.end_setup(nullptr);
}

void loop_operation_base::run_start(work& item) noexcept {
  loop_operation_base& self = static_cast<errand&>(item).operation;
  if (self.out_->target().requested()) return self.cancel();
  self.started_ = true;
  self.start();
}

void loop_operation_base::run_cancel(work& item) noexcept {
  loop_operation_base& self = static_cast<errand&>(item).operation;
  if (self.started_) self.on_cancel();
}

void loop_operation_base::before_report() noexcept {
  if (started_) withdraw();
  const std::lock_guard guard(cancel_lock_);
  reporting_ = true;
  if (cancel_posted_) loop_.retract(cancel_);
}

void loop_operation_base::end(future_state ending, const error* failure) noexcept {
  before_report();
  out_->report(ending, failure);
}

}  // namespace xf::detail
