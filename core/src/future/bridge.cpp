#include <xfuture/core/detail/bridge_base.hpp>

#include <utility>

#include <xfuture/core/log.hpp>

namespace xf::detail {

bridge_base::bridge_base(state_base* target, void* operation, const operation_type& type) noexcept
    : cancel_hook(run_hook), target_(target), operation_(operation), type_(type) {}

bridge_base::~bridge_base() {
  if (target_ == nullptr) return;
  leave(*target_);
  if (ending_ != future_state::pending) target_->publish(ending_);
  target_->release_promise();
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
  if (hook_ && failure != nullptr) {
    run_hook(*this);
  } else if ((flags_.load(std::memory_order_acquire) & reporting) == 0) {
    attached_ = true;
    target_->set_operation(this);
    if (hook_) target_->add_hook(*this);
  }
  let_go(in_setup);
}

void bridge_base::run_hook(cancel_hook& self) noexcept {
  auto& bridge = static_cast<bridge_base&>(self);
  std::uint8_t flags = bridge.flags_.load(std::memory_order_acquire);
  do {
    if ((flags & reporting) != 0) return;
  } while (!bridge.flags_.compare_exchange_weak(flags, flags | in_hook, std::memory_order_acq_rel));
  try {
    bridge.hook_();
  } catch (...) {
    log(log_level::error, "a cancel hook threw", current_error().message());
  }
  bridge.let_go(in_hook);
}

bool bridge_base::report(future_state ending, const error* failure) noexcept {
  if (!begin_report()) return false;
  const bool won = target_->claim();
  if (won && failure != nullptr) target_->store_error(*failure);
  finish_report(won ? ending : future_state::pending);
  return true;
}

void bridge_base::finish_report(future_state ending) noexcept {
  ending_ = ending;
  if ((flags_.fetch_or(reported, std::memory_order_acq_rel) & (in_setup | in_hook)) == 0) finish();
}

void bridge_base::let_go(flag hold) noexcept {
  const auto others = static_cast<std::uint8_t>(~hold);
  const int left = flags_.fetch_and(others, std::memory_order_acq_rel) & others;
  if ((left & (in_setup | in_hook | reported)) == reported) finish();
}

void bridge_base::leave(state_base& target) noexcept {
  if (!attached_) return;
  target.set_operation(nullptr);
  target.remove_hook(*this);  // whose lock also waits for onlookers
}

void bridge_base::finish() noexcept {
  state_base* target = std::exchange(target_, nullptr);
  future_state ending = ending_;
  if (setup_failure_ && ending != future_state::pending) {
    target->store_error(*setup_failure_);
    ending = future_state::failed;
  }
  leave(*target);
  hook_.reset();
  type_.dispose(operation_);
  if (ending != future_state::pending) target->publish(ending);
  target->release_promise();
}

}  // namespace xf::detail
