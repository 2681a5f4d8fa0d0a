#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include <xfuture/core/log.hpp>

#include "core/internal/loop_core.hpp"
#include "core/internal/platform.hpp"
#include "core/internal/wait_link.hpp"
#include "core/src/task/task_record.hpp"

// Finds the waits that can never end, and says why.
namespace xf::detail {
namespace {

constexpr std::size_t most_named_tasks = 16;

// Whether the future waits for a ring that not even a request to cancel can open. An idle loop asks this, so it looks
// at no other task: it finds the ring by Brent's method.
bool leads_into_locked_ring(state_base& first) {
  wait_link link = first.inspect();
  cancel_ref mark(&first);
  for (std::size_t count = 1; link.bound && link.source() != nullptr && !link.source()->done(); ++count) {
    if (link.source() == mark.get()) return true;
    if (std::has_single_bit(count)) mark = link.sources.front();
    link = link.source()->inspect();
  }
  return false;
}

/// A loop's tasks by their futures.
class task_index {
 public:
  struct entry {
    task_base* task;
    bool visited = false;
  };

  explicit task_index(list<task_base>& tasks) {
    for (task_base& task : tasks) by_state_.emplace(&task.own_state(), entry{&task});
  }

  entry* find(const state_base& state) noexcept {
    const auto found = by_state_.find(&state);
    return found != by_state_.end() ? &found->second : nullptr;
  }

 private:
  std::unordered_map<const state_base*, entry> by_state_;
};

/// The futures that one future waits for, each through the one before it. It stops short of a task that an earlier
/// chain has visited, so that following every task takes linear time.
class wait_chain {
 public:
  wait_chain(state_base& first, task_index& tasks) {
    std::unordered_map<const state_base*, std::size_t> positions;
    std::optional<wait_route> to_next_task;
    for (state_base* at = &first; at != nullptr; at = steps_.back().link.source()) {
      if (const auto [known, is_new] = positions.emplace(at, steps_.size()); !is_new) {
        ring_start_ = known->second;
        break;
      }
      task_index::entry* const own = tasks.find(*at);
      joins_earlier_ = own != nullptr && std::exchange(own->visited, true);
      if (joins_earlier_) break;
      steps_.push_back({at, own != nullptr ? own->task : nullptr, at->inspect()});
      if (own != nullptr) to_next_task.reset();
      // Of a combinator's sources it follows one that leads to a task, which may be borrowing from those above.
      std::vector<cancel_ref>& sources = steps_.back().link.sources;
      if (sources.size() < 2) continue;
      if (!to_next_task) {
        to_next_task = find_route(*at, [&](const state_base& below) { return tasks.find(below) != nullptr; });
      }
      if (const auto next = to_next_task->find(at); next != to_next_task->end()) sources.front() = next->second;
    }
  }

  bool has_ring() const noexcept { return ring_start_ < steps_.size(); }
  bool has_locked_ring() const noexcept {
    return has_ring() && std::ranges::all_of(std::span(steps_).subspan(ring_start_),
                                             [](const step& each) { return each.link.bound && !each.state->done(); });
  }
  bool ends_in_bare_promise() const noexcept {
    return !has_ring() && !joins_earlier_ && !steps_.back().link.has_operation;
  }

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
  bool joins_earlier_ = false;
};

// A ring may also lie behind an operation that does not show its sources, such as a group or `drain`.
std::string explain_stall(state_base& awaited, list<task_base>& tasks) {
  task_index index(tasks);
  const wait_chain own(awaited, index);
  if (own.has_ring() || own.ends_in_bare_promise()) return own.explain();
  for (const task_base& task : tasks) {
    if (const wait_chain other(task.own_state(), index); other.has_ring()) return other.explain();
  }
  return own.explain();
}

// The youngest, from which no other task can be borrowing. A callee joins the list before the task that called it.
task_base* youngest_waiter(list<task_base>& tasks) {
  std::unordered_set<const task_base*> starters;
  task_base* youngest = nullptr;
  for (task_base& task : tasks) {
    if (task_view::awaited_by(task) != nullptr && (youngest == nullptr || !starters.contains(&task))) youngest = &task;
    starters.insert(task_view::starter_of(task));
  }
  return youngest;
}

}  // namespace

void loop_core::refuse_if_stalled(state_base& awaited) {
  if ((is_cut_off() || leads_into_locked_ring(awaited)) && !awaited.done()) {
    throw exception(error_kind::state, "wait", "it can never end, because " + explain_stall(awaited, tasks_));
  }
}

// Again after the threads, since one that has just ended may have posted.
bool loop_core::is_cut_off() noexcept {
  return !expects_work(true) && platform::is_only_thread() && !expects_work(true);
}

// A stopping loop has to see every task to its end, so it makes hopeless waits throw, from the innermost outward.
void loop_core::break_a_stalled_wait() {
  const bool cut_off = is_cut_off();
  task_index index(tasks_);
  bool broke_one = false;
  for (const task_base& task : tasks_) {
    if (!cut_off && !task.holds_up_stop_) continue;
    const wait_chain chain(task.own_state(), index);
    if (!chain.has_locked_ring() && !(cut_off && chain.ends_in_bare_promise())) continue;
    task_base* const waiter = chain.loosest_waiter();
    if (waiter == nullptr) continue;
    if (!std::exchange(broke_one, true)) log(log_level::error, "a stopping loop ends a wait", chain.explain());
    waiter->break_wait();
  }
  if (task_base* const waiter = cut_off && !broke_one ? youngest_waiter(tasks_) : nullptr) {
    task_index unvisited(tasks_);
    log(log_level::error, "a stopping loop ends a wait", wait_chain(waiter->own_state(), unvisited).explain());
    waiter->break_wait();
  }
}

}  // namespace xf::detail
