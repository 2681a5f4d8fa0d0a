#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <xfuture/graph/trace.hpp>

namespace xf {

class runtime;

namespace detail {
struct claim_record;
class graph_registry;
}  // namespace detail

/// One counted allocation, as an inspection found it: a future with its promises, or an object of a `shared_ptr`.
struct graph_node {
  bool is(const any_future& future) const noexcept { return address == detail::access::state_of(future); }

  const void* address = nullptr;
  std::optional<future_state> state;  ///< empty for an object
  std::size_t references = 0;
  std::vector<std::size_t> edges;  ///< the position of the node at the end of each reference that this one holds
  bool root = false;               ///< it has more references than edges lead to it
  bool garbage = false;            ///< no root reaches it
  bool claimed = false;
};

/// The policies whose values a collection may drop.
using allowed_policies = std::vector<const any_policy*>;

/// Garbage that has been marked for collection. For one thread at a time.
/// Destroying it undoes the claim, or finishes it if it has been cleared.
class garbage_claim {
 public:
  explicit garbage_claim(std::unique_ptr<detail::claim_record> record) noexcept;
  garbage_claim(garbage_claim&& other) noexcept;
  garbage_claim& operator=(garbage_claim&&) = delete;
  ~garbage_claim();

  /// How many nodes it holds, which is none once it has been undone or finished.
  std::size_t size() const noexcept;

  /// Takes the marks off. Throws a `state` error after `clear()`.
  void undo();
  /// Checks once more that all of it is garbage, and cuts it off, running no user code but traces. The graph must stand
  /// still. Pending futures become `closed` with their tokens requested; a cleared future cannot be read, and copies of
  /// its handles are empty. Throws a `state` error, and changes nothing, if the check fails.
  void clear();
  /// Releases the watches and drops the values, on this thread. Call it after the standstill. A second call does
  /// nothing. Throws a `state` error before `clear()`.
  void finish();

 private:
  std::unique_ptr<detail::claim_record> record_;
};

/// The futures that it has been told of, and all that they own. It keeps none of them alive. Any thread.
///
/// `inspect`, `claim` and `collect` need the graph to stand still: no other thread may use or drop those handles.
/// They refuse with a `state` error that says why, and then have changed nothing.
/// A `std::weak_ptr` is no edge, so do not lock one to a traced object during a collection.
class ownership_graph {
 public:
  ownership_graph();

  ownership_graph(const ownership_graph&) = delete;
  ownership_graph& operator=(const ownership_graph&) = delete;
  ~ownership_graph() = default;

  /// Has inspections start from `future`, for as long as it lives. Throws an `argument` error if it is empty.
  void track(const any_future& future);

  /// Like `promise.resolve(value)`, but also tracks the future and describes its value. If it returns false or throws,
  /// `value` has not been moved from. Throws an `argument` error if the policy has no trace.
  template <class T>
  bool resolve(const xpromise<T>& promise, std::type_identity_t<T>&& value, const value_policy<T>& policy) {
    static_assert(std::is_nothrow_move_constructible_v<T>, "a traced value must move without throwing");
    const auto find_value = [](detail::state_base& holder) -> void* {
      return const_cast<T*>(std::addressof(static_cast<detail::state<T>&>(holder).read()));
    };
    auto* target = static_cast<detail::state<T>*>(detail::access::node_of(promise.token()));
    if (!claim_to_resolve(target, policy, find_value)) return false;
    target->publish(target->store_value(std::move(value)));
    return true;
  }

  /// Lists the nodes. It runs traces, and no notification, cancellation or destructor. It refuses if it meets a watch,
  /// a value or a foreign exception that has no trace. Numbers, picks and the lists of `all` need none.
  /// Neither do `void` and pending combinators of futures. A coroutine, a job or a continuation that waits for a node
  /// is such a watch. It also refuses a combinator that owns a callable, and a trace that reports a handle twice or
  /// more references than a node has. A combinator has an edge for each source that it holds, repeats included.
  std::vector<graph_node> inspect() const;

  /// Inspects, and marks the garbage. It refuses if another claim is open, if a future is in the middle of ending, or
  /// if the garbage has a waiter, a cancel callback, or a value that no allowed policy certifies.
  /// A value's own policy counts, however its owner is certified. A token's child that is not garbage counts as a
  /// callback.
  [[nodiscard]] garbage_claim claim(const allowed_policies& allowed);

  /// Claims, clears and finishes. Returns how many nodes it collected.
  std::size_t collect(const allowed_policies& allowed);
  /// The same, with the runtime at a `standstill` for the first two steps.
  std::size_t collect(const allowed_policies& allowed, const runtime& parked);

 private:
  bool claim_to_resolve(detail::state_base* target, const any_policy& policy, void* (*find_value)(detail::state_base&));

  std::shared_ptr<detail::graph_registry> registry_;
};

}  // namespace xf
