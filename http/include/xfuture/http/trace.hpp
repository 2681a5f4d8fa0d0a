#pragma once

#include <memory>
#include <string>

#include <xfuture/http/middleware.hpp>

namespace xf {
class span_sink;
}

namespace xf::http {

/// What `request_ids` leaves with a request, for `req.get<http::trace>()`. The last three are W3C Trace Context.
struct trace {
  std::string request_id;
  std::string trace_id;
  std::string parent_id;    ///< the caller's span; empty if the trace starts here
  std::string traceparent;  ///< names this request's own span: send it with the requests that this one leads to
};

struct request_id_options {
  /// If set, it decides which traces are recorded, and gets the span of each such request once its response has gone
  /// out, as well as every `xf::span` that the handler starts.
  std::shared_ptr<span_sink> spans = {};
};

/// Gives each request an id and a span, and writes both into its `X-Request-Id` and `traceparent` fields, so that a
/// proxy passes them on. The response gets the id. It keeps a trace that the client sent, and an id of up to 128
/// letters, digits and `-_.:=+/`. A request that passes a second one keeps what the first gave it.
/// Since a client can choose its id, an id need not be unique.
///
/// For all that follows it, the two are `xf::current_request_id()` and `xf::current_trace()`, and so are on each line
/// of the log.
middleware request_ids();
middleware request_ids(request_id_options options);

}  // namespace xf::http
