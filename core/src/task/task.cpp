#include <xfuture/core/task.hpp>

#include "core/internal/loop_core.hpp"
#include "core/src/task/task_record.hpp"

namespace xf {
namespace detail {

xfuture<void> task_record::park() { return wait_in(parked_, "unpark"); }

void task_record::unpark() noexcept {
  const guard locked(*this);
  unparked_ = true;
}

void task_record::serve() noexcept {
  parked_.serve([this](monitor_waiter& first) {
    return std::exchange(unparked_, false) && complete(first, future_state::resolved);
  });
}

void retain(task_record& record) noexcept { retain(static_cast<monitor&>(record)); }
void release(task_record& record) noexcept { release(static_cast<monitor&>(record)); }

spawn_entry::spawn_entry(std::string_view name)
    : work(take_turn), record_(counted<task_record>::adopt(new task_record(name, task_state::queued))) {}

void spawn_entry::take_turn(work& self) noexcept {
  static_cast<spawn_entry&>(self).start(this_thread.loop->take_spawn());
}

const spawn_entry* spawn_entry::among(const work& item) noexcept {
  return item.run == take_turn ? static_cast<const spawn_entry*>(&item) : nullptr;
}

void spawn_entry::submit(loop_core& target) noexcept {
  if (!target.admit_spawn() || !target.post(*this)) refuse();
}

void spawn_entry::set_state(task_state state) noexcept { record_->state = state; }

}  // namespace detail

namespace {

detail::task_base& running_task() {
  if (detail::this_thread.task == nullptr) {
    throw exception(error_kind::state, "this_task", "no coroutine or spawned function is running on this thread");
  }
  return *detail::this_thread.task;
}

}  // namespace

std::string_view task::name() const noexcept { return record_ ? std::string_view(record_->name) : std::string_view(); }

task_state task::state() const noexcept { return record_ ? record_->state.load() : task_state::failed; }

void task::unpark() const noexcept {
  if (record_) record_->unpark();
}

task this_task::handle() { return task(detail::counted<detail::task_record>(&running_task().record())); }

std::string this_task::name() { return running_task().record().name; }

token this_task::token() { return xf::token(detail::cancel_ref(&running_task().own_state())); }

xfuture<void> this_task::park() { return running_task().record().park(); }

void confirm_cancel() {
  running_task().own_state().request_cancel();
  error::cancelled().raise();
}

}  // namespace xf
