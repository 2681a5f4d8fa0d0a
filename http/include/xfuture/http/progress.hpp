#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace xf::http {

/// How far the transfer of a body has come, in bytes.
struct transfer_progress {
  std::uint64_t done = 0;
  std::optional<std::uint64_t> total = {};  ///< if it is known
};

/// Is called when a transfer begins, and whenever it has moved on, so that the last call of one that succeeds has all
/// its bytes. It may not block, and is never called twice at once for one transfer. What it throws fails the transfer.
using progress_callback = std::function<void(const transfer_progress&)>;

}  // namespace xf::http
