#include "core/src/graph/graph_access.hpp"

#include <mutex>

#include "core/internal/blocker.hpp"

namespace xf {

void traced_watch::release_traced(watch& self) noexcept { static_cast<traced_watch&>(self).release_(self); }

namespace detail {

bool graph_access::expired(const state_base& state) noexcept { return state.owners_.load() == 0; }

std::size_t graph_access::references(const state_base& state) noexcept {
  const std::uint64_t owners = state.owners_.load();
  const std::uint64_t keepers = owners / state_base::one_keeper;
  // One keeper stands for all the promises.
  return (owners % state_base::one_keeper) + (keepers == 0 ? 0 : keepers - 1 + state.promises_.load());
}

attachments graph_access::attached_to(state_base& state) {
  attachments found;
  const std::lock_guard guard(state.lock_);
  for (watch& node : state.watches_) {
    if (node.notify == wake_blocked_call) {
      found.has_waiter = true;
    } else {
      found.watches.push_back(&node);
    }
  }
  for (cancel_hook& hook : state.hooks_) found.hooks.push_back(&hook);
  found.completing = state.done() ? state.notifying_ != nullptr || !state.watches_.empty() : state.claimed_.load();
  return found;
}

const error* graph_access::failure(const state_base& state) noexcept {
  return state.state() == future_state::failed && state.error_ ? &*state.error_ : nullptr;
}

void graph_access::clear(state_base& state) noexcept {
  const std::lock_guard guard(state.lock_);
  state.collected_ = true;
  state.taken_ = true;
  if (state.done()) return;
  state.claimed_ = true;
  state.cancel_requested_ = true;
  state.state_ = future_state::closed;
}

void graph_access::release_watches(state_base& cleared) noexcept {
  for (;;) {
    cleared.lock_.lock();
    watch* node = cleared.watches_.pop_front();
    cleared.lock_.unlock();
    if (node == nullptr) return;
    node->release(*node);
  }
}

combination* graph_access::combination_of(watch& node) noexcept {
  return node.release == combination::on_watch_released ? &static_cast<combination::slot&>(node).owner : nullptr;
}

combination* graph_access::combination_of(cancel_hook& hook) noexcept {
  return hook.call == combination::on_cancel ? &static_cast<combination&>(hook) : nullptr;
}

bool graph_access::trace(const combination& pending, tracer& edges) {
  for (const combination::slot& each : pending.slots()) edges.edge(each.source);
  return !pending.keeps_callables_ && !pending.refusal_;
}

bool graph_access::trace(const watch& node, tracer& edges) {
  if (node.release != traced_watch::release_traced) return false;
  static_cast<const traced_watch&>(node).trace_(node, edges);
  return true;
}

}  // namespace detail
}  // namespace xf
