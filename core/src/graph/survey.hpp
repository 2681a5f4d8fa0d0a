#pragma once

#include <deque>
#include <memory>

#include <xfuture/graph/ownership_graph.hpp>

#include "core/src/graph/registry.hpp"

namespace xf::detail {

/// A node, with what a collection needs to know of it.
struct vertex {
  graph_node shown;
  std::size_t incoming = 0;

  state_base* future = nullptr;
  attachments attached;
  combination* combinator = nullptr;

  std::weak_ptr<void> owner;  // of an object

  const any_policy* policy = nullptr;  // of the object, or of the future's value
  void* value = nullptr;
};

/// Walks from the tracked futures, and finds the roots and the garbage. The caller has locked the registry.
/// Throws a `state` error if something has no trace, or a trace cannot be true.
std::deque<vertex> survey(const graph_registry& registry);

}  // namespace xf::detail
