#pragma once

#include <string>

#include <xfuture/http/middleware.hpp>

namespace xf::http {

/// What `request_ids` leaves with a request, for `req.get<http::trace>()`. The last three are W3C Trace Context.
struct trace {
  std::string request_id;
  std::string trace_id;
  std::string parent_id;    ///< the caller's span; empty if the trace starts here
  std::string traceparent;  ///< names this request's own span: send it with the requests that this one leads to
};

/// Gives each request an id and a span, and writes both into its `X-Request-Id` and `traceparent` fields, so that a
/// proxy passes them on. The response gets the id. It keeps a trace that the client sent, and an id of up to 128
/// letters, digits and `-_.:=+/`.
middleware request_ids();

}  // namespace xf::http
