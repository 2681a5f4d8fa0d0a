#include "core/internal/loop_core.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "core/internal/log_writer.hpp"

namespace xf::detail {
namespace {

// Then I/O is polled, however much work is left.
constexpr int most_work_in_a_turn = 256;
constexpr int busy_turns_before_idle_work = 256;
// The same in every run, so that coarse timers fall alike.
constexpr clock::time_point first_virtual_time{std::chrono::hours(24)};

xf::driver driver_from_environment() {
  const char* const variable = std::getenv("XFUTURE_DRIVER");
  const std::string name = variable != nullptr ? variable : "";
  if (name.empty()) return driver::automatic;
  if (name == "uring") return driver::uring;
  if (name == "asio") return driver::asio;
  throw exception(error_kind::argument, "start a loop", "XFUTURE_DRIVER is \"" + name + "\", not uring or asio");
}

std::unique_ptr<poller> make_poller(xf::driver& choice) {
  if (choice == driver::automatic) choice = driver_from_environment();
  if (choice != driver::asio) {
    try {
      std::unique_ptr<poller> made = make_uring_poller();
      choice = driver::uring;
      return made;
    } catch (const exception&) {
      if (choice == driver::uring) throw;
    }
  }
  choice = driver::asio;
  return make_asio_poller();
}

void run(work& item) noexcept {
  this_thread.refill_budget();
  item.run(item);
}

}  // namespace

void retain(loop_core& core) noexcept { core.handles_.add(); }

void release(loop_core& core) noexcept {
  if (core.handles_.drop()) delete &core;
}

loop_core::loop_core(const loop_options& options, const loop_traits& traits)
    : options_(options), host_(traits.host), now_(traits.has_virtual_time ? first_virtual_time : clock::now()) {
  if (this_thread.loop != nullptr) {
    throw exception(error_kind::state, "start a loop", "this thread already has one: use xf::spawn or co_await");
  }
  if (this_thread.task != nullptr || this_thread.in_listener) {
    throw exception(error_kind::state, "start a loop", "a coroutine or a listener cannot run one");
  }
  keep_log_off_loops();
  if (host_) {
    if (options.driver == driver::uring) {
      throw exception(error_kind::unsupported, "start a loop", "one that lives on an io_context cannot use io_uring");
    }
    options_.driver = driver::asio;
    poller_ = make_hosted_poller(*host_, *this);
    host_sleeps_ = true;
  } else {
    poller_ = make_poller(options_.driver);
  }
  if (traits.has_virtual_time) this_thread.virtual_time = &now_;
  if (traits.is_strict) this_thread.budget = this_thread.full_budget = 0;
  this_thread.loop = this;
  this_thread.waits_by = this;
}

loop_core& loop_core::current(std::string_view operation) {
  if (this_thread.loop == nullptr) throw exception(missing(operation));
  return *this_thread.loop;
}

error loop_core::missing(std::string_view operation) noexcept {
  return {error_kind::state, operation,
          "this thread has no loop: make the call inside xf::run, as in xf::run([&] { return xf::sleep(1s); })"};
}

bool loop_core::post(work& item) noexcept {
  if (is_current()) {
    schedule(item);
    return true;
  }
  const std::lock_guard guard(inbox_mutex_);
  if (inbox_closed_) return false;
  inbox_.push_back(item);
  if (!inbox_filled_.exchange(true, std::memory_order_acq_rel)) wake();
  return true;
}

void loop_core::retract(work& item) noexcept {
  const std::lock_guard guard(inbox_mutex_);
  item.unlink();
}

void loop_core::remove(task_base& task) noexcept {
  task.list_node<task_base>::unlink();
  if (task.holds_up_stop_) --tasks_holding_up_stop_;
}

bool loop_core::admit_spawn() noexcept {
  if (stopping_.load(std::memory_order_acquire)) return false;
  queued_spawns_.fetch_add(1, std::memory_order_acq_rel);
  return true;
}

bool loop_core::take_spawn() noexcept {
  note_task_ran();
  queued_spawns_.fetch_sub(1, std::memory_order_acq_rel);
  return !stopping_.load(std::memory_order_relaxed);
}

std::vector<task> loop_core::queued_spawns() {
  collect_inbox();
  std::vector<task> queued;
  for (const work& item : ready_) {
    if (const spawn_entry* entry = spawn_entry::among(item)) queued.push_back(entry->handle());
  }
  return queued;
}

void loop_core::wake() noexcept {
  poller_->wake();
  if (host_) host_->request_turn();
}

clock::duration loop_core::time_to_wait(clock::time_point deadline) const noexcept {
  if (has_idle_waiters()) return {};
  if (!ready_.empty() || !deferred_.empty() || (!drain_waiters_.empty() && drained())) return {};
  deadline = std::min({deadline, timers_.next_deadline(), wheel_.next_deadline()});
  if (deadline == clock::never) return clock::duration::max();
  const clock::time_point now = clock::now();
  return deadline > now ? deadline - now : clock::duration();
}

bool loop_core::turn(clock::time_point deadline, clock::duration patience) {
  const local_scope fresh = task_locals().enter();  // the code that drives the loop has values of its own
  const bool in_vain = poll(deadline, patience);
  for (int count = 0; count < most_work_in_a_turn && !ready_.empty(); ++count) run(*ready_.pop_front());
  finish_turn();
  return in_vain;
}

bool loop_core::poll(clock::time_point deadline, clock::duration patience) {
  const clock::duration limit = time_to_wait(deadline);
  const bool is_virtual = this_thread.virtual_time != nullptr;
  const bool is_timed = limit > clock::duration::zero() && limit != clock::duration::max();
  const bool may_jump = is_virtual && is_timed && outside_work_.load(std::memory_order_acquire) == 0;
  const bool is_patient = !may_jump && (is_virtual ? limit > clock::duration::zero() : patience < limit);
  const auto began = is_patient ? std::chrono::steady_clock::now() : std::chrono::steady_clock::time_point();
  poller_->wait(is_patient ? patience : may_jump ? clock::duration() : limit);
  const bool in_vain = is_patient && std::chrono::steady_clock::now() - began >= patience;

  now_ = clock::now();
  running_ = true;
  this_thread.refill_budget();
  poller_->dispatch();
  collect_inbox();
  if (may_jump && time_to_wait(deadline) == limit && (driving_call_ == nullptr || !driving_call_->decided())) {
    now_ += limit;
  }
  timers_.fire_due(now_);
  wheel_.fire_due(now_);
  if (!drain_waiters_.empty() && drained()) ready_.splice(drain_waiters_);
  return in_vain && ready_.empty() && deferred_.empty();
}

void loop_core::collect_inbox() noexcept {
  if (!inbox_filled_.load(std::memory_order_acquire)) return;
  const std::lock_guard guard(inbox_mutex_);
  inbox_filled_.store(false, std::memory_order_relaxed);
  ready_.splice(inbox_);
}

bool loop_core::step(clock::time_point deadline) {
  check_may_drive("step a loop");
  if (host_) throw exception(error_kind::state, "step a loop", "it lives on an io_context: run that instead");
  const local_scope fresh = task_locals().enter();
  collect_inbox();
  const bool has_work = !ready_.empty();
  if (!has_work || ++steps_ % most_work_in_a_turn == 0) poll(deadline, clock::duration::max());
  now_ = clock::now();
  running_ = true;
  task_ran_ = false;
  // The library's own work, such as a cancellation on its way, is no task.
  for (int count = 0; has_work && !task_ran_ && count < most_work_in_a_turn && !ready_.empty(); ++count) {
    run(*ready_.pop_front());
  }
  finish_turn();
  poller_->submit();
  return task_ran_;
}

bool loop_core::expects_work(bool counts_background) noexcept {
  if (poller_ == nullptr) return false;
  if (outside_work_.load(std::memory_order_acquire) != 0 || inbox_filled_.load(std::memory_order_acquire)) return true;
  if (has_queued_work() || timers_.next_deadline() != clock::never) return true;
  for (const loop_resource& resource : resources_) {
    if (resource.reaches_outside()) return true;
  }
  return !resources_.empty() && wheel_.has_timers(counts_background);
}

host_plan take_hosted_turn(loop_core& core) {
  if (!core.is_current()) {
    throw exception(error_kind::state, "run a loop", "its io_context must be run by the thread that made the loop");
  }
  if (core.running_) return {clock::duration::max(), true};
  core.host_sleeps_ = false;
  core.turn(core.now_);
  const host_plan plan{core.time_to_wait(clock::never), !core.tasks_.empty() || core.expects_work()};
  core.host_sleeps_ = plan.wait > clock::duration::zero();
  return plan;
}

outside_work::outside_work() noexcept : loop_(this_thread.loop) {
  if (!loop_) return;
  loop_->outside_work_.fetch_add(1, std::memory_order_relaxed);
  loop_->alert_host();
}

outside_work::~outside_work() {
  if (!loop_ || loop_->outside_work_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  const std::lock_guard guard(loop_->inbox_mutex_);
  if (!loop_->inbox_closed_) loop_->wake();
}

void loop_core::finish_turn() noexcept {
  // Twice, so that what a layer such as TLS hands down to its socket goes out in the same turn.
  for (int round = 0; round < 2 && !deferred_.empty(); ++round) {
    list<work> due;
    due.splice(deferred_);
    while (work* item = due.pop_front()) run(*item);
  }
  if (has_idle_waiters()) serve_idle_waiters();
  this_thread.refill_budget();
  running_ = false;
}

void loop_core::serve_idle_waiters() noexcept {
  const bool idle = ready_.empty() && deferred_.empty();
  if (!idle && ++busy_turns_ < busy_turns_before_idle_work) return;
  busy_turns_ = 0;
  list<work> due;
  due.splice(older_idle_waiters_);
  (idle ? due : older_idle_waiters_).splice(idle_waiters_);
  while (work* item = due.pop_front()) run(*item);
}

}  // namespace xf::detail
