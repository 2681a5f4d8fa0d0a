#pragma once

#include <xfuture/http/router.hpp>

namespace testbed {

/// The routes that conformance suites and load generators point at. They may be called on several threads at once.
xf::http::router routes();

/// The part of those that is under /ws.
void add_websocket_routes(xf::http::router& app);

}  // namespace testbed
