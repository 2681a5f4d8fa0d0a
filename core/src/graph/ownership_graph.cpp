#include <xfuture/graph/ownership_graph.hpp>

#include <xfuture/graph/standstill.hpp>

#include "core/src/graph/claim.hpp"

namespace xf {

ownership_graph::ownership_graph() : registry_(std::make_shared<detail::graph_registry>()) {}

void ownership_graph::track(const any_future& future) {
  if (!future.valid()) throw exception(error_kind::argument, "ownership_graph::track", "the future is empty");
  const std::lock_guard guard(registry_->mutex);
  registry_->track(*detail::access::state_of(future));
}

bool ownership_graph::claim_to_resolve(detail::state_base* target, const any_policy& policy,
                                       void* (*find_value)(detail::state_base&)) {
  if (!detail::graph_access::traces(policy)) {
    throw exception(error_kind::argument, "ownership_graph::resolve", "the policy has no trace");
  }
  if (target == nullptr) return false;
  const std::lock_guard guard(registry_->mutex);
  // Tracking comes first because it may throw, and is taken back if another producer's value wins.
  const bool was_tracked = registry_->tracked.contains(target);
  detail::tracked_future& entry = registry_->track(*target);
  if (!target->claim()) {
    if (!was_tracked) registry_->tracked.erase(target);
    return false;
  }
  entry.policy = &policy;
  entry.find_value = find_value;
  return true;
}

std::vector<graph_node> ownership_graph::inspect() const {
  const std::lock_guard guard(registry_->mutex);
  std::vector<graph_node> nodes;
  for (detail::vertex& each : detail::survey(*registry_)) nodes.push_back(std::move(each.shown));
  return nodes;
}

garbage_claim ownership_graph::claim(const allowed_policies& allowed) {
  return garbage_claim(std::make_unique<detail::claim_record>(registry_, allowed));
}

std::size_t ownership_graph::collect(const allowed_policies& allowed) {
  garbage_claim garbage = claim(allowed);
  garbage.clear();
  return garbage.size();
}

std::size_t ownership_graph::collect(const allowed_policies& allowed, const runtime& parked) {
  std::optional<standstill> still(std::in_place, parked);
  garbage_claim garbage = claim(allowed);
  garbage.clear();
  still.reset();
  return garbage.size();
}

}  // namespace xf
