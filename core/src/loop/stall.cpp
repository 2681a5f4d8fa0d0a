#include "core/src/loop/stall.hpp"

#include <sys/stat.h>

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <xfuture/core/log.hpp>

#include "core/internal/loop_core.hpp"
#include "core/internal/wait_link.hpp"
#include "core/src/task/task_record.hpp"

// Waits that drive a loop, and what happens when they can never end.
namespace xf::detail {
namespace {

constexpr std::size_t most_named_tasks = 16;

// The directory has a link for each thread, beside its own two.
bool is_only_thread() noexcept {
  struct stat threads{};
  return ::stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 3;
}

/// The futures that one future waits for, each through the one before it.
class wait_chain {
 public:
  using task_index = std::unordered_map<const state_base*, task_base*>;

  static task_index index(list<task_base>& tasks) {
    task_index by_state;
    for (task_base& task : tasks) by_state.emplace(&task.own_state(), &task);
    return by_state;
  }

  wait_chain(state_base& first, const task_index& tasks) {
    std::unordered_map<const state_base*, std::size_t> positions;
    std::optional<wait_route> to_next_task;
    for (state_base* at = &first; at != nullptr; at = steps_.back().link.source()) {
      if (const auto [known, is_new] = positions.emplace(at, steps_.size()); !is_new) {
        ring_start_ = known->second;
        break;
      }
      const auto task = tasks.find(at);
      steps_.push_back({at, task != tasks.end() ? task->second : nullptr, at->look()});
      if (task != tasks.end()) to_next_task.reset();
      // Of a combinator's sources it follows one that leads to a task, which may be borrowing from those above.
      std::vector<cancel_ref>& sources = steps_.back().link.sources;
      if (sources.size() < 2) continue;
      if (!to_next_task)
        to_next_task = find_route(*at, [&](const state_base& below) { return tasks.contains(&below); });
      if (const auto next = to_next_task->find(at); next != to_next_task->end()) sources.front() = next->second;
    }
  }

  /// Whether it ends in a ring that not even a request to cancel can open.
  bool is_locked() const noexcept {
    return has_ring() &&
           std::ranges::all_of(steps_, [](const step& each) { return each.link.bound && !each.state->done(); });
  }
  bool ends_in_bare_promise() const noexcept { return !has_ring() && !steps_.back().link.has_operation; }

  std::string explain() const {
    if (has_ring()) return "these tasks wait for each other in a ring: " + name_tasks(ring_start_, true);
    const std::string& last = steps_.back().link.description;
    const std::string waiters = name_tasks(0, false);
    return "the loop has nothing to run, and no I/O, timer or other thread could wake it: " +
           (waiters.empty() ? "the wait is for " : waiters + " -> ") +
           (!last.empty()            ? last
            : ends_in_bare_promise() ? "a promise that nothing completes"
                                     : "an operation");
  }

  /// A task whose wait may end early. Never a caller that awaits its own callee, which may be borrowing its locals.
  task_base* loosest_waiter() const noexcept {
    const task_base* below = nullptr;
    const std::size_t first = has_ring() ? ring_start_ : 0;
    for (int lap = 0; lap < 2; ++lap) {
      for (std::size_t at = steps_.size(); at-- > first;) {
        task_base* const task = steps_[at].task;
        if (task == nullptr) continue;
        if (!has_ring() || (lap == 1 && task_view::starter_of(*below) != task)) return task;
        below = task;
      }
    }
    return nullptr;
  }

 private:
  struct step {
    state_base* state;
    task_base* task;
    wait_link link;
  };

  bool has_ring() const noexcept { return ring_start_ < steps_.size(); }

  static std::string name_of(const task_base& task) {
    const task_record* const record = task_view::record_of(task);
    std::string name = record != nullptr && !record->name.empty() ? '"' + record->name + '"' : "a task";
    const std::source_location place = task_view::place_of(task);
    return name + " at " + place.file_name() + ':' + std::to_string(place.line());
  }

  std::string name_tasks(std::size_t first, bool back_to_first) const {
    std::vector<std::string> names;
    for (std::size_t at = first; at < steps_.size() && names.size() <= most_named_tasks; ++at) {
      const task_base* const task = steps_[at].task;
      const wait_link& link = steps_[at].link;
      // The library's own tasks have no place in the user's code.
      const bool has_place = task != nullptr && task_view::place_of(*task).line() != 0;
      if (!has_place && (link.source() == nullptr || link.description.empty())) continue;
      names.push_back(names.size() == most_named_tasks ? "..." : has_place ? name_of(*task) : link.description);
    }
    if (back_to_first && !names.empty()) names.push_back(names.front());
    std::string joined;
    for (const std::string& name : names) joined += (joined.empty() ? "" : " -> ") + name;
    return joined;
  }

  std::vector<step> steps_;
  std::size_t ring_start_ = SIZE_MAX;
};

}  // namespace

void loop_core::check_may_block() const {
  if (this_thread.task != nullptr) {
    if (this_thread.task->take_broken_wait()) broken_wait_error().raise();
    refuse_to_block("in a coroutine, or in a spawned function that returns a future");
  }
  if (running_) refuse_to_block("in a handler or a callback of a running loop");
  if (host_) refuse_to_block("on the thread of a loop that lives on an io_context");
}

void loop_core::block(const blocked_call& call) {
  const bool could_hang = call.deadline == clock::never && !call.has_token;
  stall_patience patience;
  do {
    const bool in_vain =
        turn(call.decided() ? now_ : call.deadline, could_hang ? patience.time() : clock::duration::max());
    if (!patience.note(in_vain)) continue;
    const bool cut_off = is_cut_off();
    const wait_chain chain(call.awaited, wait_chain::index(tasks_));
    if ((cut_off || chain.is_locked()) && !call.awaited.done()) {
      throw exception(error_kind::state, "wait", "it can never end, because " + chain.explain());
    }
  } while (!call.decided() && now_ < call.deadline);
  poller_->submit();
}

void loop_core::unblock() noexcept {
  if (!is_current()) poller_->wake();
}

// The threads first: one that ends later has posted by then.
bool loop_core::is_cut_off() noexcept { return is_only_thread() && !expects_work(); }

// A stopping loop has to see every task to its end, so it makes hopeless waits throw, from the innermost outward.
void loop_core::break_a_stalled_wait() {
  const bool cut_off = is_cut_off();
  const wait_chain::task_index index = wait_chain::index(tasks_);
  task_base* last_resort = nullptr;
  bool broke_one = false;
  for (task_base& task : tasks_) {
    if (!cut_off && !task.holds_up_stop_) continue;
    const wait_chain chain(task.own_state(), index);
    task_base* const waiter = cut_off || chain.is_locked() ? chain.loosest_waiter() : nullptr;
    if (waiter == nullptr) continue;
    last_resort = waiter;
    if (!chain.is_locked() && !chain.ends_in_bare_promise()) continue;
    if (!std::exchange(broke_one, true)) log(log_level::error, "a stopping loop ends a wait", chain.explain());
    waiter->break_wait();
  }
  if (!broke_one && last_resort != nullptr) last_resort->break_wait();
}

}  // namespace xf::detail
