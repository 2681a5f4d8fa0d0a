#pragma once

#include <cstddef>
#include <vector>

#include <xfuture/core/detail/combination.hpp>
#include <xfuture/graph/trace.hpp>

namespace xf::detail {

/// What hangs on one future.
struct attachments {
  std::vector<watch*> watches;  // apart from those of blocked calls
  std::vector<cancel_hook*> hooks;
  bool has_waiter = false;
  bool completing = false;
};

/// The graph's way into futures, combinators and policies. All that it knows of their insides is here.
struct graph_access {
  static bool expired(const state_base& state) noexcept;
  static std::size_t references(const state_base& state) noexcept;
  static attachments attached_to(state_base& state);
  static const error* failure(const state_base& state) noexcept;
  static const cancel_hook* hook_in_parent(const state_base& state) noexcept { return state.hook_in_parent(); }

  /// Makes it unreadable, and closes it if it is pending, without telling anyone.
  static void clear(state_base& state) noexcept;
  static void release_watches(state_base& cleared) noexcept;
  static void drop_value(state_base& cleared) noexcept { cleared.drop_value(); }

  /// Each of these is null if the watch or the hook is someone else's.
  static combination* combination_of(watch& node) noexcept;
  static combination* combination_of(cancel_hook& hook) noexcept;
  static state_base& output(const combination& pending) noexcept { return *pending.out_; }
  static std::size_t holds(const combination& pending) noexcept { return pending.holds_.load(); }
  /// False if it also owns something that has no trace.
  static bool trace(const combination& pending, tracer& edges);

  /// False if it is not a traced watch.
  static bool trace(const watch& node, tracer& edges);

  static bool traces(const any_policy& policy) noexcept { return policy.traces_; }
  static bool certifies(const any_policy& policy) noexcept { return policy.drops_; }
  static void trace(const any_policy& policy, const void* value, tracer& edges) { policy.trace(value, edges); }
  static void drop(const any_policy& policy, void* value) noexcept { policy.drop(value); }
};

}  // namespace xf::detail
