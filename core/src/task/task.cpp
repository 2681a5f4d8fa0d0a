#include <xfuture/core/task.hpp>

#include "core/internal/loop_core.hpp"
#include "core/src/task/task_record.hpp"

namespace xf {
namespace detail {

class parking final : public list_node<parking>, public pooled {
 public:
  explicit parking(task_record& record) : record_(&record) {}

  xfuture<void> launch() noexcept {
    xfuture<void> future = out_.future();
    out_.on_cancel([this] {
      if (leave()) out_.cancel();
    });
    if (!stay()) out_.resolve();
    out_.ready();
    return future;
  }

  static std::string describe() { return "unpark"; }

  // One at a time, so that a wake-up is used exactly once.
  static void wake_one(task_record& record) noexcept {
    std::unique_lock guard(record.park_mutex);
    parking* first = record.parked.pop_front();
    record.unparked = first == nullptr;
    guard.unlock();
    if (first != nullptr) first->out_.resolve();
  }

 private:
  bool stay() noexcept {
    const std::lock_guard guard(record_->park_mutex);
    if (std::exchange(record_->unparked, false)) return false;
    record_->parked.push_back(*this);
    return true;
  }

  bool leave() noexcept {
    const std::lock_guard guard(record_->park_mutex);
    const bool was_parked = linked();
    unlink();
    return was_parked;
  }

  bridge<void> out_{this};
  counted<task_record> record_;
};

void retain(task_record& record) noexcept { record.handles.add(); }

void release(task_record& record) noexcept {
  if (record.handles.drop()) delete &record;
}

spawn_ticket::spawn_ticket(std::string_view name)
    : work(take_turn), record_(counted<task_record>::adopt(new task_record(name, task_state::queued))) {}

void spawn_ticket::take_turn(work& self) noexcept {
  static_cast<spawn_ticket&>(self).start(this_thread.loop->take_spawn());
}

const spawn_ticket* spawn_ticket::among(const work& item) noexcept {
  return item.run == take_turn ? static_cast<const spawn_ticket*>(&item) : nullptr;
}

void spawn_ticket::submit(loop_core& target) noexcept {
  if (!target.admit_spawn() || !target.post(*this)) refuse();
}

void spawn_ticket::set_state(task_state state) noexcept { record_->state = state; }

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
  if (record_) detail::parking::wake_one(*record_);
}

task this_task::handle() { return task(detail::counted<detail::task_record>(&running_task().record())); }

std::string this_task::name() { return running_task().record().name; }

token this_task::token() { return xf::token(detail::cancel_ref(&running_task().own_state())); }

xfuture<void> this_task::park() { return (new detail::parking(running_task().record()))->launch(); }

void confirm_cancel() {
  running_task().own_state().request();
  error::cancelled().raise();
}

}  // namespace xf
