#pragma once

#include <string>

#include <xfuture/http/router.hpp>

namespace testbed {

/// The routes that conformance suites and load generators point at. They may be called on several threads at once.
xf::http::router routes();

/// The part of those that is under /ws.
void add_websocket_routes(xf::http::router& app);

/// Reads the body as dynamic JSON, and answers with the number of its items.
xf::xfuture<xf::http::response> count_json_items(xf::http::request req);

/// Saves each part of a form in `folder`, under a number, and answers with the names.
xf::http::handler uploads(std::string folder);

}  // namespace testbed
