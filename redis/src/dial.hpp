#pragma once

#include <algorithm>
#include <memory>

#include <xfuture/net/stream.hpp>

#include "redis/src/settings.hpp"

namespace xf::redis::detail {

/// Keeps attempts to connect apart, so that callers who try again at once do not flood a Redis that is away.
class dial_pace {
 public:
  /// When the next attempt may begin.
  clock::time_point take_turn() noexcept {
    latest_ = std::max(clock::now(), std::min(latest_, clock::now()) + std::chrono::milliseconds(100));
    return latest_;
  }

 private:
  clock::time_point latest_ = clock::time_point::min();
};

/// Connects on this thread's loop, logs in and selects the database. No command of a user may go out before those are
/// confirmed, or it could run as another user or in another database. Fails with `permission`, with `argument` for a
/// setting that Redis rejects, and otherwise with `again`.
xfuture<net::stream> dial(std::shared_ptr<const settings> server, clock::time_point not_before = {});

}  // namespace xf::redis::detail
