#pragma once

#include <cstddef>
#include <vector>

#include "core/src/graph/snapshot.hpp"

namespace xf::detail {

/// One line of a dump. Its children follow it, one level deeper.
struct outline_entry {
  const seen_future* future;
  std::size_t depth;
  bool repeated = false;   // it stands further up, with its children
  bool truncated = false;  // its children would lie too deep
};

/// Lays the tasks out as trees, in time that is linear even where futures are shared or form rings.
/// The entries point into `loops`.
std::vector<outline_entry> outline_of(const std::vector<snapshot>& loops, std::size_t max_depth);

}  // namespace xf::detail
