#pragma once

#include <cstdint>

#include <xfuture/net/stream.hpp>

namespace xf::net {

struct relay_options {
  clock::duration idle_timeout = clock::duration::max();  ///< with no byte either way for so long, it fails
};

struct relay_totals {
  std::uint64_t forward = 0;   ///< bytes from the first stream to the second
  std::uint64_t backward = 0;  ///< from the second to the first
};

/// Sends what each stream receives to the other, no faster than that one takes it, and passes each end on as a
/// half-close. It runs on this thread's loop, and the streams may be on any. It takes both over, and has closed them
/// when it ends. A fault or a cancellation aborts both, so that no peer takes a cut for a clean end.
xfuture<relay_totals> relay(stream first, stream second, relay_options options = {});

}  // namespace xf::net
