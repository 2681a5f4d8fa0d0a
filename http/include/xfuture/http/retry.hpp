#pragma once

#include <chrono>
#include <cstddef>
#include <vector>

#include <xfuture/http/middleware.hpp>

namespace xf::http {

struct retry_options {
  std::size_t attempts = 3;  ///< with the first
  /// The longest wait before the second attempt, which then doubles. Each wait is at least half of that, at random.
  clock::duration first_delay = std::chrono::milliseconds(200);
  clock::duration max_delay = std::chrono::seconds(30);  ///< an answer whose `Retry-After` is longer is given as it is
  std::vector<int> statuses = {429, 502, 503, 504};
  bool any_method = false;  ///< whether to repeat what is not idempotent, has no `Idempotency-Key`, and has been sent
};

/// Middleware, for `client::with` or `router::use`, that repeats a request after one of the statuses, or after a
/// failure of the kind `io`, `closed`, `again` or `timeout`. It does not wait past the request's deadline, and gives
/// the last outcome. A streamed body gets one attempt. Only the first attempt has the values of `request::set`.
/// It waits at least as long as `Retry-After` says.
/// Throws an `argument` error for no attempts, or for a negative time.
middleware retry(retry_options options = {});

}  // namespace xf::http
