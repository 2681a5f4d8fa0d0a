#include <xfuture/core/continuation.hpp>

#include <array>

#include <xfuture/core/detail/one_report.hpp>
#include <xfuture/core/log.hpp>

#include "core/internal/ending.hpp"

namespace xf::detail {
namespace {

std::string_view name_of(runs_on trigger) noexcept {
  static constexpr std::array<std::string_view, 3> names = {"then", "on_error", "finally"};
  return names[static_cast<std::size_t>(trigger)];
}

// The bridge made its own future and nothing else reports to it, so neither step can lose.
state_base& begin_only_report(bridge_base& out) noexcept {
  out.begin_report();
  out.target().claim();
  return out.target();
}

}  // namespace

error continuation_base::empty_function(runs_on trigger) noexcept {
  return {error_kind::argument, name_of(trigger), "the callable is empty"};
}

continuation_base::continuation_base(runs_on trigger, bool has_executor) noexcept
    : watch([](watch& self) noexcept { static_cast<continuation_base&>(self).on_source_ended(); }),
      trigger_(trigger),
      has_executor_(has_executor) {}

std::string continuation_base::describe() const { return std::string(name_of(trigger_)); }

// False if it has already ended.
bool continuation_base::listen_to(const any_future& awaited) noexcept {
  out_->target().set_source(*access::state_of(awaited), true);
  return awaited.add_watch(*this) == watch_status::pending;
}

void continuation_base::start(any_future source, bridge_base& out) noexcept {
  source_ = std::move(source);
  out_ = &out;
  if (source_.valid()) {
    out.set_hook([this] {
      source_.cancel();
      forward_cancel_once_returned();
    });
    access::state_of(source_)->set_supervisor(this_thread.loop, supervision::relayed);
    if (!listen_to(source_)) on_source_ended();
  } else {
    const error empty(error_kind::state, name_of(trigger_), "the future is empty: a default one, or moved from");
    out.report(future_state::failed, &empty);
  }
  out.end_setup(nullptr);
}

void continuation_base::on_source_ended() noexcept {
  out_->target().forget_source();  // the bridge waits for a running `inspect()` before it deletes this
  const future_state wanted = trigger_ == runs_on::value ? future_state::resolved : future_state::failed;
  if (trigger_ != runs_on::any_ending && source_.state() != wanted) return pass_source_on();
  has_executor_ ? hand_to_executor() : run();
}

void continuation_base::hand_to_executor() noexcept {
  counted<one_report> right;
  try {
    right = counted<one_report>::adopt(new one_report(*out_));
    execute([this, right] {
      if (right->take() != nullptr) run();
    });
  } catch (...) {
    const error failure = current_error();
    if (!right || right->take() != nullptr) {
      fail(failure);
    } else {
      log(log_level::error, "an executor threw after it had started a continuation", failure.message());
    }
  }
}

void continuation_base::run() noexcept {
  std::optional<error> thrown;
  try {
    call();
  } catch (...) {
    thrown = current_error();
  }
  if (thrown) fail(*thrown);
}

void continuation_base::await(any_future returned) noexcept {
  if (!returned.valid()) return fail(error(error_kind::state, name_of(trigger_), "the returned future is empty"));
  returned_ = std::move(returned);
  const bool shielded = trigger_ == runs_on::any_ending;
  access::state_of(returned_)->set_supervisor(this_thread.loop, shielded ? supervision::direct : supervision::relayed);
  if (!shielded) forward_cancel_once_returned();
  notify = [](watch& self) noexcept { static_cast<continuation_base&>(self).on_returned_ended(); };
  if (!listen_to(returned_)) on_returned_ended();
}

// A cancellation and the returned future may arrive on two threads. Whichever comes second cancels that future.
void continuation_base::forward_cancel_once_returned() noexcept {
  if (cancelled_or_returned_.exchange(true, std::memory_order_acq_rel)) returned_.cancel();
}

void continuation_base::on_returned_ended() noexcept {
  out_->target().forget_source();
  if (trigger_ != runs_on::any_ending) return pass_on(returned_, &continuation_base::resolve_from_returned);
  if (returned_.state() == future_state::resolved || source_.state() != future_state::resolved) return pass_source_on();
  fail(access::state_of(returned_)->read_error());
}

void continuation_base::pass_source_on() noexcept { pass_on(source_, &continuation_base::resolve_from_source); }

void continuation_base::pass_on(const any_future& ended, void (continuation_base::*resolve)()) noexcept {
  if (!has_value(ended)) return out_->finish_report(store_ending(begin_only_report(*out_), *access::state_of(ended)));
  try {
    (this->*resolve)();
  } catch (...) {
    fail(current_error());
  }
}

void continuation_base::fail(const error& failure) noexcept {
  state_base& out = begin_only_report(*out_);
  if (trigger_ == runs_on::any_ending && source_.state() != future_state::resolved) {
    log(log_level::error, "finally failed after its source had ended without a value", failure.message());
    return out_->finish_report(store_ending(out, *access::state_of(source_)));
  }
  out_->finish_report(store_failure(out, failure));
}

}  // namespace xf::detail
