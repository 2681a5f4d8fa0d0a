#pragma once

#include <libpq-fe.h>

#include <xfuture/core/semaphore.hpp>

namespace xf::postgres::detail {

/// Asks the server to cancel whatever `server` is running. Resolves with whether the request has arrived within
/// `limit`. If it has, it can hit no later statement. If not, it may still. Each one takes a place in `threads` while
/// it lasts.
xfuture<bool> send_cancel_request(PGconn* server, semaphore threads, clock::duration limit);

}  // namespace xf::postgres::detail
