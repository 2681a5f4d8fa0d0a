#include <xfuture/core/task_group.hpp>

#include <xfuture/core/log.hpp>

#include "core/internal/loop_core.hpp"
#include "core/src/task/group_core.hpp"

namespace xf {
namespace {

using detail::group_core;

class joining final : public detail::pooled, private detail::group_waiter {
 public:
  explicit joining(group_core& group) : group_(&group) {}

  xfuture<void> launch() noexcept {
    xfuture<void> future = out_.future();
    out_.on_cancel([this] { group_->cancel(); });
    group_->when_empty(*this, group_core::then::stay_open);
    out_.ready();
    return future;
  }

  static std::string describe() { return "task group"; }

 private:
  void on_empty() noexcept override {
    if (const std::optional<error> failure = group_->summary()) {
      out_.fail(*failure);
    } else {
      out_.cancel_requested() ? out_.cancel() : out_.resolve();
    }
  }

  bridge<void> out_{this};
  detail::counted<group_core> group_;
};

}  // namespace

task_group::task_group(const group_options& options) {
  if (options.max_running == 0) throw exception(detail::zero_limit());
  core_ = detail::counted<group_core>::adopt(new group_core(options));
}

bool task_group::add(any_future member) const {
  if (!member.valid()) throw exception(error_kind::argument, "task_group::add", "the future is empty");
  return core_->add(*new detail::group_member(*core_, std::move(member)));
}

void task_group::enqueue(detail::spawn_entry& entry, any_future ending, xpromise<void> started) const {
  try {
    core_->enqueue(*new detail::spawned_member(*core_, std::move(ending), entry, std::move(started)));
  } catch (...) {
    entry.discard();
    throw;
  }
}

void task_group::close() const noexcept { core_->close(); }
void task_group::cancel() const noexcept { core_->cancel(); }
xfuture<void> task_group::join() const { return (new joining(*core_))->launch(); }
std::size_t task_group::size() const noexcept { return core_->size(); }
std::vector<error> task_group::errors() const { return core_->errors(); }

namespace detail {

error zero_limit() noexcept { return {error_kind::argument, "task group", "at most 0 may run, so none could"}; }

error missing_loop(std::string_view operation) noexcept { return loop_core::missing(operation); }

std::optional<error> spawn_refusal(bool is_empty) noexcept {
  if (is_empty) return error(error_kind::argument, "task_group::spawn", "the callable is empty");
  if (this_thread.loop == nullptr) return loop_core::missing("task_group::spawn");
  return std::nullopt;
}

void group_scope_base::supervise(const any_future& body, bridge_base& out) noexcept {
  body_ = &body;
  out_ = &out;
  out.set_hook([this] {
    body_->cancel();
    group_.cancel();
  });
  if (body.valid()) {
    access::state_of(body)->set_supervisor(this_thread.loop, supervision::relayed);
    out.target().set_source(*access::state_of(body), true);
  }
  group_.set_body(body);
  if (body.add_watch(*this) != watch_status::pending) on_body_ended();
  out.end_setup(nullptr);
}

void group_scope_base::on_body_ended() noexcept {
  out_->target().forget_source();  // the bridge waits for a running `inspect()` before it deletes this
  body_saw_cancel_ = out_->target().cancel_requested();
  if (body_->state() == future_state::failed) {
    const error failure = access::state_of(*body_)->read_error();
    const bool gave_up = failure.is(error_kind::cancelled) && access::state_of(*body_)->cancel_requested();
    if (!gave_up && group_.has_unread_failure()) {
      log_without_waiting(log_level::error, "the body of a task group failed after a member had", failure.message());
    } else if (!gave_up) {
      failure_ = failure;
    }
  }
  if (body_->state() != future_state::resolved) group_.cancel();
  group_.when_empty(*this, group_core::then::close);
}

void group_scope_base::on_empty() noexcept {
  if (!failure_) failure_ = group_.summary();
  if (failure_) {
    out_->report(future_state::failed, &*failure_);
  } else if (out_->target().cancel_requested() && !body_saw_cancel_) {
    // The members were cut short, and the body had no say in what that means.
    out_->report(future_state::cancelled);
  } else {
    forward_body();
  }
}

}  // namespace detail
}  // namespace xf
