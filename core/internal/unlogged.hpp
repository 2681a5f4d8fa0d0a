#pragma once

#include <xfuture/core/future.hpp>

namespace xf::detail {

/// Keeps the failure of `part` out of the log. It is for the parts of a `gather` that tend to fail together, such as
/// the two directions of a connection: the gather reports the first failure, and the others are no news.
template <class T>
xfuture<T> unlogged(xfuture<T> part) noexcept {
  access::state_of(part)->mark_failure_seen();
  return part;
}

}  // namespace xf::detail
