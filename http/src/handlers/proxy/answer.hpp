#pragma once

#include "http/src/handlers/proxy/balancer.hpp"

namespace xf::http::detail {

/// Whether the proxy itself has run out of something, which is no fault of an upstream's.
inline bool is_own_shortage(const xf::error& failure) noexcept {
  return failure.kind() == error_kind::again || failure.kind() == error_kind::memory;
}

/// Turns an upstream's answer to `incoming` into the client's. Its body, or its tunnel, holds `share` until it ends.
response relayed_answer(const request& incoming, response answer, load_share share, clock::duration tunnel_timeout);

/// The answer for a failure to get one, which is logged.
response gateway_failure(const xf::error& failure);

}  // namespace xf::http::detail
