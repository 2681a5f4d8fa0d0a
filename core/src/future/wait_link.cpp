#include "core/internal/wait_link.hpp"

#include <mutex>

#include <xfuture/core/detail/bridge_base.hpp>
#include <xfuture/core/detail/combination.hpp>

namespace xf::detail {

wait_link state_base::look() {
  wait_link link;
  const std::lock_guard guard(lock_);
  const std::uintptr_t source = source_.load(std::memory_order_acquire);
  if ((source & is_combination) != 0) {
    reinterpret_cast<const combination*>(source & ~is_combination)->show(link);
    return link;
  }
  link.pinned_source = cancel_ref(reinterpret_cast<state_base*>(source & ~is_bound));
  link.bound = (source & is_bound) != 0;
  if (const bridge_base* operation = operation_.load(std::memory_order_acquire)) {
    link.has_operation = true;
    link.description = operation->describe();
  }
  return link;
}

}  // namespace xf::detail
