#include "core/src/task/group_core.hpp"

#include <array>
#include <cstdio>
#include <new>

#include <xfuture/core/log.hpp>

namespace xf::detail {

group_member::group_member(group_core& owner, any_future tracked) noexcept
    : watch([](watch& self) noexcept { static_cast<group_member&>(self).on_end(); }),
      group(&owner),
      future(std::move(tracked)) {
  access::state_of(future)->set_supervisor(this_thread.loop, supervision::relayed);
}

void group_member::listen() noexcept {
  if (future.add_watch(*this) != watch_status::pending) on_end();
}

void group_member::on_end() noexcept {
  const counted<group_core> owner = group;
  const future_state ending = future.state();
  if (conclude() && (ending == future_state::failed || ending == future_state::closed)) {
    const error failure = access::state_of(future)->read_error();
    const bool gave_up = ending == future_state::closed || failure.is(error_kind::cancelled);
    const local_scope for_the_log = std::move(trace_).enter();
    if (!gave_up || !owner->cancelled()) owner->note_failure(failure);
  }
  owner->remove(*this);
}

spawned_member::spawned_member(group_core& owner, any_future ending, spawn_entry& entry, xpromise<void> started)
    : group_member(owner, std::move(ending)),
      entry_(entry),
      loop_(this_thread.loop),
      started_(std::move(started)),
      on_cancel_(started_.token(), [this] { group->withdraw(*this); }) {}

void spawned_member::start() noexcept {
  const counted<loop_core> target = std::move(loop_);
  entry_.submit(*target);
}

bool spawned_member::conclude() noexcept {
  if (future.state() == future_state::failed) {
    started_.fail(access::state_of(future)->read_error());  // still pending only for a job that got no stack
    return true;
  }
  const bool was_cancelled = started_.token().requested() || group->cancelled();
  return was_cancelled ? !started_.cancel() : !started_.close();
}

void retain(group_core& core) noexcept { core.handles_.add(); }

void release(group_core& core) noexcept {
  if (core.handles_.drop()) delete &core;
}

group_core::~group_core() {
  for (std::size_t index = failures_read_; index < failures(); ++index) {
    const error& failure = index == 0 ? *first_failure_ : later_failures_[index - 1];
    log_without_waiting(log_level::error, "a member of a task group failed and nobody read it", failure.message());
  }
}

void group_core::give_place(group_member& member) noexcept {
  member.has_place = true;
  ++places_taken_;
  running_.push_back(member);
}

bool group_core::add(group_member& member) noexcept {
  std::unique_lock guard(mutex_);
  const bool admitted = !closed_;
  ++size_;
  give_place(member);
  guard.unlock();
  if (!admitted) member.future.cancel();
  member.listen();
  return admitted;
}

void group_core::enqueue(spawned_member& member) noexcept {
  member.listen();
  std::unique_lock guard(mutex_);
  ++size_;
  if (closed_) {
    guard.unlock();
    member.drop();
  } else if (places_taken_ < options_.max_running) {
    give_place(member);
    guard.unlock();
    member.start();
  } else {
    queued_.push_back(member);
  }
}

void group_core::withdraw(spawned_member& member) noexcept {
  std::unique_lock guard(mutex_);
  list_node<group_member>& node = member;
  if (member.has_place || !node.linked()) return;
  node.unlink();
  guard.unlock();
  member.drop();
}

void group_core::remove(group_member& member) noexcept {
  std::unique_lock guard(mutex_);
  member.list_node<group_member>::unlink();
  const bool had_place = member.has_place;
  guard.unlock();
  delete &member;

  guard.lock();
  if (had_place) --places_taken_;
  group_member* const next = places_taken_ < options_.max_running && !cancelled_ ? queued_.pop_front() : nullptr;
  if (next != nullptr) give_place(*next);
  list<group_waiter> woken;
  if (--size_ == 0) {
    closed_ = closed_ || closes_when_empty_;
    woken.splice(waiters_);
  }
  guard.unlock();

  if (next != nullptr) static_cast<spawned_member*>(next)->start();
  while (group_waiter* waiter = woken.pop_front()) waiter->on_empty();
}

bool group_core::keep(const error& failure) noexcept {
  const std::lock_guard guard(mutex_);
  if (!first_failure_) {
    first_failure_ = failure;
    return true;
  }
  if (options_.on_failure != on_failure::collect) return false;
  try {
    later_failures_.push_back(failure);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

void group_core::note_failure(const error& failure) noexcept {
  if (options_.on_failure == on_failure::log || !keep(failure)) {
    log_without_waiting(log_level::error, "a member of a task group failed", failure.message());
  } else if (options_.on_failure == on_failure::cancel_rest) {
    std::unique_lock guard(mutex_);
    const canceller body = std::move(body_);
    guard.unlock();
    body.cancel();
    cancel();
  }
}

void group_core::close() noexcept {
  const std::lock_guard guard(mutex_);
  closed_ = true;
}

void group_core::cancel() noexcept {
  const counted<group_core> alive(this);  // ending a member may drop the caller's handle
  std::unique_lock guard(mutex_);
  closed_ = cancelled_ = true;
  while (group_member* member = queued_.pop_front()) {
    guard.unlock();
    static_cast<spawned_member*>(member)->drop();
    guard.lock();
  }
  while (const group_member* member = running_.pop_front()) {
    if (member->future.done()) continue;
    canceller stop = member->future.canceller();
    guard.unlock();
    std::exchange(stop, {}).cancel();
    guard.lock();
  }
}

void group_core::set_body(const any_future& body) noexcept {
  if (options_.on_failure != on_failure::cancel_rest) return;
  std::unique_lock guard(mutex_);
  if (!first_failure_) {
    body_ = body.canceller();
    return;
  }
  guard.unlock();
  body.cancel();
}

void group_core::when_empty(group_waiter& waiter, then next) noexcept {
  std::unique_lock guard(mutex_);
  closes_when_empty_ = closes_when_empty_ || next == then::close;
  if (size_ != 0) return waiters_.push_back(waiter);
  closed_ = closed_ || closes_when_empty_;
  guard.unlock();
  waiter.on_empty();
}

std::size_t group_core::size() const noexcept {
  const std::lock_guard guard(mutex_);
  return size_;
}

bool group_core::cancelled() const noexcept {
  const std::lock_guard guard(mutex_);
  return cancelled_;
}

bool group_core::has_unread_failure() const noexcept {
  const std::lock_guard guard(mutex_);
  return failures_read_ != failures();
}

std::optional<error> group_core::summary() noexcept {
  const std::lock_guard guard(mutex_);
  failures_read_ = failures();
  if (later_failures_.empty()) return first_failure_;
  std::array<char, 64> count{};
  std::snprintf(count.data(), count.size(), "%zu members failed, the first with", failures());
  return error(first_failure_->kind(), "task group", count.data(), *first_failure_);
}

std::vector<error> group_core::errors() {
  const std::lock_guard guard(mutex_);
  std::vector<error> all;
  if (first_failure_) all.push_back(*first_failure_);
  all.insert(all.end(), later_failures_.begin(), later_failures_.end());
  failures_read_ = failures();
  return all;
}

}  // namespace xf::detail
