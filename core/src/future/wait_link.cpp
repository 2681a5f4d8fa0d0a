#include "core/internal/wait_link.hpp"

#include <cstddef>
#include <mutex>

#include <xfuture/core/detail/bridge_core.hpp>
#include <xfuture/core/detail/combination.hpp>

namespace xf::detail {

wait_link state_base::inspect() {
  wait_link link;
  const std::lock_guard guard(lock_);
  const std::uintptr_t source = source_.load(std::memory_order_acquire);
  if ((source & is_combination) != 0) {
    reinterpret_cast<const combination*>(source & ~is_combination)->show(link);
    return link;
  }
  if (source != 0) link.sources.emplace_back(reinterpret_cast<state_base*>(source & ~is_bound));
  link.bound = (source & is_bound) != 0;
  if (const bridge_core* operation = operation_.load(std::memory_order_acquire)) {
    link.has_operation = true;
    link.description = operation->describe();
  }
  return link;
}

wait_route find_route(state_base& first, const unique_function<bool(const state_base&)>& is_goal) {
  std::vector<cancel_ref> reached = {cancel_ref(&first)};
  std::unordered_map<const state_base*, state_base*> above = {{&first, nullptr}};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    state_base* at = &pinned_state(reached[next]);
    if (next != 0 && is_goal(*at)) {
      wait_route route;
      for (; at != &first; at = above[at]) route.emplace(above[at], cancel_ref(at));
      return route;
    }
    for (const cancel_ref& source : at->inspect().sources) {
      if (above.emplace(&pinned_state(source), at).second) reached.push_back(source);
    }
  }
  return {};
}

}  // namespace xf::detail
