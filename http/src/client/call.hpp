#pragma once

#include "http/src/client/call_state.hpp"

namespace xf::http::detail {

/// Sends `message` through all the steps of a client. Any thread. If it throws, nothing has begun.
/// The future fails or is cancelled only after the call has let go of its connection, and its producer has ended.
xfuture<response> start_call(client_core& client, outgoing& message, call_settings&& settings);

}  // namespace xf::http::detail
