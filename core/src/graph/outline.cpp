#include "core/src/graph/outline.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>

namespace xf::detail {
namespace {

// It never recurses, since a chain may be very long.
class outliner {
 public:
  outliner(const std::vector<snapshot>& loops, std::size_t max_depth) : max_depth_(max_depth) {
    // A task's own loop knows more of it than another that waits for it.
    for (const bool tasks : {true, false}) {
      for (const snapshot& loop : loops) {
        for (const seen_future& future : loop) {
          if (future.task.has_value() == tasks) add(future);
        }
      }
    }
    for (const node& each : nodes_) {
      for (const cancel_ref& source : each.seen->sources) node_of(source).awaited = true;
    }
  }

  std::vector<outline_entry> run() && {
    // What the first round leaves over is in a ring, or under one.
    for (const bool awaited : {false, true}) {
      for (node& each : nodes_) {
        if (each.seen->task && each.awaited == awaited) list_tasks_from(each);
      }
    }
    return std::move(entries_);
  }

 private:
  struct node {
    const seen_future* seen;
    node* shown_as = nullptr;
    bool awaited = false;
    bool listed = false;
    bool searched = false;
  };

  void add(const seen_future& future) {
    const cancel_node* const address = future.pin.get();
    if (by_address_.contains(address)) return;
    nodes_.push_back({&future});
    if (address != nullptr) by_address_.emplace(address, &nodes_.back());
  }

  node& node_of(const cancel_ref& source) const { return *by_address_.at(source.get()); }

  /// Whether it adds nothing to its source, as a shield does, or a spawned function that only called a coroutine.
  bool only_relays(const seen_future& future) const {
    if (future.sources.size() != 1) return false;
    if (!future.task) return future.description.empty();
    const std::optional<seen_task>& below = node_of(future.sources[0]).seen->task;
    return !future.task->has_place() && below && below->identity == future.task->identity;
  }

  node& shown_as(node& first) const {
    std::vector<node*> path;
    node* at = &first;
    while (at->shown_as == nullptr) {
      at->shown_as = at;
      path.push_back(at);
      if (only_relays(*at->seen)) at = &node_of(at->seen->sources[0]);
    }
    for (node* passed : path) passed->shown_as = at->shown_as;
    return *first.shown_as;
  }

  void list_tasks_from(node& first) {
    for (too_deep_.push_back(&first); !too_deep_.empty(); too_deep_.pop_front()) {
      node& next = shown_as(*too_deep_.front());
      if (next.listed) continue;
      if (next.seen->task) {
        list_tree(next);
      } else if (!std::exchange(next.searched, true)) {
        put_off_sources(next);
      }
    }
  }

  void list_tree(node& root) {
    std::vector<std::pair<node*, std::size_t>> stack = {{&root, 0}};
    while (!stack.empty()) {
      const auto [next, depth] = stack.back();
      stack.pop_back();
      const std::vector<cancel_ref>& sources = next->seen->sources;
      outline_entry& entry = entries_.emplace_back(outline_entry{next->seen, depth});
      if (std::exchange(next->listed, true)) {
        entry.repeated = next->seen->task || !sources.empty();
      } else if (depth + 1 == max_depth_) {
        entry.truncated = !sources.empty();
        put_off_sources(*next);
      } else {
        for (const cancel_ref& source : sources) stack.emplace_back(&shown_as(node_of(source)), depth + 1);
        std::reverse(stack.end() - std::ssize(sources), stack.end());
      }
    }
  }

  void put_off_sources(const node& above) {
    for (const cancel_ref& source : above.seen->sources) too_deep_.push_back(&node_of(source));
  }

  std::size_t max_depth_;
  std::deque<node> nodes_;
  std::unordered_map<const cancel_node*, node*> by_address_;
  std::deque<node*> too_deep_;
  std::vector<outline_entry> entries_;
};

}  // namespace

std::vector<outline_entry> outline_of(const std::vector<snapshot>& loops, std::size_t max_depth) {
  return outliner(loops, max_depth).run();
}

}  // namespace xf::detail
