#pragma once

#include <xfuture/core/detail/task_base.hpp>
#include <xfuture/core/future.hpp>

namespace xf::detail {

inline bool has_value(const any_future& future) noexcept {
  return future.valid() && access::state_of(future)->readable();
}

/// Why a future that has ended has no value.
inline error error_of(const any_future& ended) noexcept {
  if (!ended.valid()) return {error_kind::state, "future", "it is empty: a default one, or one that was moved from"};
  return access::state_of(ended)->read_error();
}

/// Stores `failure` in `claimed`, unless it confirms a cancellation. Returns the ending to publish.
inline future_state store_failure(state_base& claimed, const error& failure) noexcept {
  if (confirms_cancel(claimed, failure)) return future_state::cancelled;
  claimed.store_error(failure);
  return future_state::failed;
}

/// Prepares `claimed` to end as `source` did, which has no value. Returns the ending to publish.
inline future_state store_ending(state_base& claimed, state_base& source) noexcept {
  const future_state ending = source.state();
  if (ending == future_state::cancelled || ending == future_state::closed) return ending;
  return store_failure(claimed, source.read_error());
}

}  // namespace xf::detail
