#include "core/src/graph/survey.hpp"

#include <typeinfo>

#include <xfuture/core/combinators.hpp>

namespace xf::detail {
namespace {

[[noreturn]] void refuse_inspection(std::string_view why) {
  throw exception(error_kind::state, "inspect the ownership graph", why);
}

template <class... Values>
bool holds_one_of(const state_base& future) noexcept {
  return ((typeid(future) == typeid(state<Values>)) || ...);
}

bool owns_nothing(const state_base& future) noexcept {
  return holds_one_of<void, bool, char, signed char, unsigned char, short, unsigned short, int, unsigned, long,
                      unsigned long, long long, unsigned long long, float, double, long double>(future);
}

// It keeps a list of what is left to scan and never recurses, since a chain may be very long.
class surveyor final : private tracer {
 public:
  explicit surveyor(const graph_registry& registry) : registry_(registry) {}

  std::deque<vertex> run() && {
    for (const auto& [future, entry] : registry_.tracked) {
      if (!graph_access::expired(*future) && !future->collected()) position_of(*future);
    }
    for (std::size_t next = 0; next < vertices_.size();) {  // scanning adds more
      current_ = &vertices_[next++];
      current_->future != nullptr ? scan_future() : graph_access::trace(*current_->policy, current_->value, *this);
    }
    find_garbage();
    return std::move(vertices_);
  }

 private:
  std::pair<std::size_t, bool> find_or_add(const void* address) {
    const auto [found, is_new] = positions_.try_emplace(address, vertices_.size());
    if (is_new) {
      graph_node& added = vertices_.emplace_back().shown;
      added.address = address;
      added.claimed = registry_.claimed.contains(address);
    }
    return {found->second, is_new};
  }

  std::size_t position_of(state_base& future) {
    const auto [position, is_new] = find_or_add(&future);
    if (is_new) {
      vertex& added = vertices_[position];
      added.future = &future;
      added.shown.state = future.state();
      added.shown.references = graph_access::references(future);
    }
    return position;
  }

  void add_future(const void* handle, state_base* target) override {
    if (target != nullptr) add_edge(handle, position_of(*target));
  }

  void add_object(const void* handle, std::weak_ptr<void> owner, void* object, const any_policy& policy) override {
    if (object == nullptr) return;
    if (!graph_access::traces(policy)) refuse_inspection("the policy of a shared object has no trace");
    const auto [position, is_new] = find_or_add(object);
    vertex& target = vertices_[position];
    if (is_new) {
      target.shown.references = static_cast<std::size_t>(owner.use_count());
      target.owner = std::move(owner);
      target.policy = &policy;
      target.value = object;
    } else if (target.policy != &policy || target.owner.owner_before(owner) || owner.owner_before(target.owner)) {
      refuse_inspection("one shared object was reported with two policies or two owners");
    }
    add_edge(handle, position);
  }

  void add_edge(const void* handle, std::size_t target) {
    if (!handles_.insert(handle).second) refuse_inspection("one handle was reported twice");
    current_->shown.edges.push_back(target);
    ++vertices_[target].incoming;
  }

  void scan_future() {
    state_base& future = *current_->future;
    if (future.collected()) return;
    current_->attached = graph_access::attached_to(future);
    for (watch* node : current_->attached.watches) {
      if (combination* pending = graph_access::combination_of(*node)) {
        add_edge(node, join_to_output(*pending));
      } else if (!graph_access::trace(*node, *this)) {
        refuse_inspection("a future has a watch with no trace, such as that of a coroutine or a continuation");
      }
    }
    for (cancel_hook* hook : current_->attached.hooks) {
      if (combination* pending = graph_access::combination_of(*hook)) join_to_output(*pending);
    }
    for (const error* link = graph_access::failure(future); link != nullptr; link = link->cause()) {
      if (keeps_foreign_exception(*link)) refuse_inspection("an error keeps a foreign exception, which has no trace");
    }
    if (future.readable()) scan_value(future);
  }

  // A pending combinator and its future are one node. Its promise is inside that node, and its watches refer to it.
  std::size_t join_to_output(combination& pending) {
    const std::size_t position = position_of(graph_access::output(pending));
    vertex& output = vertices_[position];
    if (std::exchange(output.combinator, &pending) != nullptr) return position;
    output.shown.references += graph_access::holds(pending) - 1;
    vertex* const scanned = std::exchange(current_, &output);
    if (!graph_access::trace(pending, *this))
      refuse_inspection("a combinator owns a callable or an error, which has no trace");
    current_ = scanned;
    return position;
  }

  void scan_value(state_base& future) {
    const auto entry = registry_.tracked.find(&future);
    if (entry != registry_.tracked.end() && entry->second.policy != nullptr) {
      current_->policy = entry->second.policy;
      current_->value = entry->second.find_value(future);
      graph_access::trace(*current_->policy, current_->value, *this);
    } else if (auto* picked = dynamic_cast<state<pick>*>(&future)) {
      edge(picked->read().source);
    } else if (auto* listed = dynamic_cast<state<std::vector<any_future>>*>(&future)) {
      for (const any_future& source : listed->read()) edge(source);
    } else if (!owns_nothing(future)) {
      refuse_inspection("a future has a value with no trace: publish it with ownership_graph::resolve");
    }
  }

  void find_garbage() {
    std::vector<const graph_node*> reached;
    for (vertex& each : vertices_) {
      graph_node& node = each.shown;
      if (each.incoming > node.references) refuse_inspection("traces reported more references to a node than it has");
      node.root = node.references > each.incoming || (each.future != nullptr && each.future->collected());
      node.garbage = !node.root;
      if (node.root) reached.push_back(&node);
    }
    while (!reached.empty()) {
      const graph_node* from = reached.back();
      reached.pop_back();
      for (const std::size_t position : from->edges) {
        graph_node& target = vertices_[position].shown;
        if (std::exchange(target.garbage, false)) reached.push_back(&target);
      }
    }
  }

  const graph_registry& registry_;
  std::deque<vertex> vertices_;
  std::unordered_map<const void*, std::size_t> positions_;
  std::unordered_set<const void*> handles_;
  vertex* current_ = nullptr;
};

}  // namespace

std::deque<vertex> survey(const graph_registry& registry) { return surveyor(registry).run(); }

}  // namespace xf::detail
