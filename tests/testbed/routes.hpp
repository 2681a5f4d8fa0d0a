#pragma once

#include <string>

#include <xfuture/http/router.hpp>

namespace testbed {

/// The routes that conformance suites and load generators point at. They may be called on several threads at once.
xf::http::router routes();

/// The part of those that is under /ws.
void add_websocket_routes(xf::http::router& app);

/// Saves each part of a form in `folder`, under a number, and answers with the names.
xf::http::handler uploads(std::string folder);

}  // namespace testbed
