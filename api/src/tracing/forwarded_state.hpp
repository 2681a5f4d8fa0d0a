#pragma once

#include <string>

#include <xfuture/core/task_local.hpp>

namespace xf::api::detail {

/// The `tracestate` that a request came with. It goes on to the calls that belong to the same trace.
struct forwarded_state {
  std::string trace_id;
  std::string entries;
};

inline constinit task_local<forwarded_state> state_of_caller;

}  // namespace xf::api::detail
