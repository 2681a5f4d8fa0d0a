#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "core/src/graph/graph_access.hpp"

namespace xf::detail {

struct tracked_future {
  cancel_ref pin;  // keeps the address from being used again, and nothing alive
  const any_policy* policy = nullptr;
  void* (*find_value)(state_base& holder) = nullptr;
};

/// What one ownership graph has been told. It is kept here and not in the futures, so that they cost no more for it.
class graph_registry {
 public:
  tracked_future& track(state_base& state) {
    if (tracked.size() >= forget_at_) forget_expired();
    return tracked.try_emplace(&state, tracked_future{cancel_ref(&state)}).first->second;
  }

  void forget_expired() noexcept {
    std::erase_if(tracked, [](const auto& entry) { return graph_access::expired(*entry.first); });
    forget_at_ = std::max(2 * tracked.size(), fewest_to_forget);
  }

  std::mutex mutex;  // guards all the rest
  std::unordered_map<state_base*, tracked_future> tracked;
  std::unordered_set<const void*> claimed;

 private:
  static constexpr std::size_t fewest_to_forget = 64;

  std::size_t forget_at_ = fewest_to_forget;
};

}  // namespace xf::detail
