#include <xfuture/core/detail/bridge_base.hpp>

#include <utility>

#include <xfuture/core/log.hpp>

namespace xf::detail {

void bridge_core::attach(on_cancel action) noexcept {
  if ((flags_.load(std::memory_order_acquire) & reporting) == 0) {
    attached_ = true;
    target_->set_operation(this);
    if (action == on_cancel::stop) target_->add_hook(*this);
  }
  let_go(in_setup);
}

void bridge_core::stop_at_once() noexcept {
  run_stop(*this);
  let_go(in_setup);
}

void bridge_core::run_stop(cancel_hook& self) noexcept {
  auto& bridge = static_cast<bridge_core&>(self);
  std::uint8_t flags = bridge.flags_.load(std::memory_order_acquire);
  do {
    if ((flags & reporting) != 0) return;
  } while (!bridge.flags_.compare_exchange_weak(flags, flags | in_stop, std::memory_order_acq_rel));
  try {
    bridge.stop();
  } catch (...) {
    log(log_level::error, "a cancel hook threw", current_error().message());
  }
  bridge.let_go(in_stop);
}

bool bridge_core::report(future_state ending, const error* failure) noexcept {
  if (!begin_report()) return false;
  finish_without_value(ending, failure);
  return true;
}

void bridge_core::finish_without_value(future_state ending, const error* failure) noexcept {
  const bool won = target_->claim();
  if (won && failure != nullptr) target_->store_error(*failure);
  finish_report(won ? ending : future_state::pending);
}

// No hold begins after `begin_report`, so a report that finds none has nobody to tell.
void bridge_core::finish_report(future_state ending) noexcept {
  constexpr int holds = in_setup | in_stop;
  ending_ = ending;
  if ((flags_.load(std::memory_order_acquire) & holds) == 0 ||
      (flags_.fetch_or(reported, std::memory_order_acq_rel) & holds) == 0) {
    finish(ending);
  }
}

void bridge_core::let_go(flag hold) noexcept {
  const auto others = static_cast<std::uint8_t>(~hold);
  const int left = flags_.fetch_and(others, std::memory_order_acq_rel) & others;
  if ((left & (in_setup | in_stop | reported)) == reported) finish(ending_);
}

void bridge_core::detach(state_base& target) noexcept {
  if (!attached_) return;
  target.set_operation(nullptr);
  target.remove_hook(*this);  // whose lock also waits for a running `inspect()`
}

void bridge_core::finish(future_state ending) noexcept {
  state_base* target = std::exchange(target_, nullptr);
  detach(*target);
  dispose();
  if (ending != future_state::pending) target->publish(ending);
  target->release_promise();
}

void bridge_core::drop_target() noexcept {
  state_base* target = std::exchange(target_, nullptr);
  if (target == nullptr) return;
  detach(*target);
  if (ending_ != future_state::pending) target->publish(ending_);
  target->release_promise();
}

void bridge_base::set_hook(unique_function<void()> hook) {
  if (!hook) throw exception(error_kind::argument, "bridge::on_cancel", "the callable is empty");
  if (setup_ended_) throw exception(error_kind::state, "bridge::on_cancel", "set-up has already ended");
  hook_ = std::move(hook);
}

void bridge_base::end_setup(const error* failure) {
  if (std::exchange(setup_ended_, true)) {
    throw exception(error_kind::state, "bridge", "ready() or abandon() has already been called");
  }
  if (failure != nullptr) setup_failure_ = *failure;
  if (!hook_) return attach(on_cancel::nothing);
  failure != nullptr ? stop_at_once() : attach(on_cancel::stop);
}

void bridge_base::finish(future_state ending) noexcept {
  if (setup_failure_ && ending != future_state::pending) {
    target().store_error(*setup_failure_);
    ending = future_state::failed;
  }
  bridge_core::finish(ending);
}

void bridge_base::dispose() noexcept {
  hook_.reset();
  type_.dispose(operation_);
}

}  // namespace xf::detail
