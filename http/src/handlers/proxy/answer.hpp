#pragma once

#include "http/src/balancing/upstream.hpp"

namespace xf::http::detail {

/// Turns an upstream's answer to `incoming` into the client's. Its body, or its tunnel, holds `share` until it ends.
response relayed_answer(const request& incoming, response answer, load_share share, clock::duration tunnel_timeout);

/// The answer for a failure to get one, which is logged.
response gateway_failure(const xf::error& failure);

}  // namespace xf::http::detail
