#include "core/src/graph/snapshot.hpp"

#include <unordered_set>

#include "core/internal/loop_operation.hpp"
#include "core/internal/wait_link.hpp"
#include "core/src/task/task_record.hpp"

namespace xf::detail {
namespace {

// The library's own tasks, such as that of a timeout, have neither a record nor a place.
std::optional<seen_task> see_task(const task_base& task, std::size_t loop, clock::time_point now) {
  const task_record* const record = task_view::record_of(task);
  const state_base* const awaited = task_view::awaited_by(task);
  seen_task seen{.name = record != nullptr ? record->name : std::string(),
                 .identity = record,
                 .state = awaited != nullptr && !awaited->done() ? "waiting" : "ready",
                 .loop = loop,
                 .place = task_view::place_of(task),
                 .waited = now - task_view::waits_since(task)};
  if (record == nullptr && !seen.has_place()) return std::nullopt;
  return seen;
}

void see_sources(seen_future& future) {
  wait_link link = pinned_state(future.pin).inspect();
  std::erase_if(link.sources, [](const cancel_ref& source) { return pinned_state(source).done(); });
  future.description = std::move(link.description);
  future.has_operation = link.has_operation;
  future.sources = std::move(link.sources);
}

snapshot see_loop(loop_core& loop, std::size_t number) {
  const clock::time_point now = clock::now();
  snapshot seen;
  std::unordered_set<const cancel_node*> known;
  for (const task_base& task : loop.tasks()) {
    if (std::optional<seen_task> facts = see_task(task, number, now)) {
      seen.push_back({cancel_ref(&task.own_state()), std::move(facts)});
      known.insert(&task.own_state());
    }
  }
  for (std::size_t next = 0; next < seen.size(); ++next) {
    see_sources(seen[next]);
    for (const cancel_ref& source : std::vector(seen[next].sources)) {  // a copy, since `seen` grows
      if (known.insert(source.get()).second) seen.push_back({source});
    }
  }
  for (const task& queued : loop.queued_spawns()) {
    seen.push_back({{}, seen_task{.name = std::string(queued.name()), .state = "queued", .loop = number}});
  }
  return seen;
}

// It is no task, so it does not list itself and a stopping loop still runs it. It always goes through the queue, so
// that the task that asks is seen where it waits.
class snapshot_operation final : public loop_operation<snapshot>, private work {
 public:
  snapshot_operation(loop_core& seen, std::size_t number)
      : loop_operation(seen),
        work([](work& self) noexcept { static_cast<snapshot_operation&>(self).take(); }),
        alive_(&seen),
        number_(number) {}

 private:
  void start() noexcept override { loop().schedule(*this); }
  void withdraw() noexcept override { unlink(); }
  std::string describe() const override { return "dump_tasks"; }

  void take() noexcept {
    try {
      resolve(see_loop(loop(), number_));
    } catch (...) {
      fail(current_error());
    }
  }

  counted<loop_core> alive_;
  std::size_t number_;
};

}  // namespace

xfuture<snapshot> take_snapshot(const loop_handle& loop, std::size_t number) {
  return (new snapshot_operation(*access::core_of(loop), number))->launch();
}

}  // namespace xf::detail
