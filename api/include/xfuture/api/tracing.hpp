#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/core/metrics.hpp>
#include <xfuture/core/span.hpp>
#include <xfuture/http/middleware.hpp>
#include <xfuture/tls/context.hpp>

namespace xf::api {
namespace detail {
class span_exporter;
}

struct tracing_options {
  std::string service = {};  ///< the `service.name` of its spans; required
  /// The collector's URL for OTLP/HTTP. If it has no path, that is "/v1/traces".
  std::string endpoint = "http://127.0.0.1:4318";
  /// The share of traces to record, from 0 to 1. Their ids decide, so services with the same share record the same
  /// ones.
  double sample = 1;
  bool follow_caller = false;  ///< whether the flag in a request's `traceparent` decides instead, if it has one
  std::vector<std::pair<std::string, std::string>> resource = {};  ///< more attributes, such as `service.version`
  http::headers headers = {};                                      ///< for the collector, such as its credentials
  std::optional<xf::tls::client_context> tls = {};
  std::optional<metric_registry> metrics = {};  ///< gets `xfuture_spans_total`

  /// Of encoded spans. Further ones are dropped, as are those past an eighth of the server's `max_memory`.
  std::size_t max_queued_bytes = std::size_t{16} * 1024 * 1024;
  clock::duration interval = std::chrono::seconds(1);          ///< how long a span waits for others to go with it
  clock::duration timeout = std::chrono::seconds(30);          ///< for one batch, with its retries
  clock::duration shutdown_timeout = std::chrono::seconds(3);  ///< for all that is queued at the end
};

/// Middleware that records a span for each request, and makes it the parent of the spans that its handler starts. It
/// also does what `http::request_ids` does. A thread of its own sends the spans, so no request waits for the collector.
///
/// A copyable handle for any thread. When neither a handle nor a trace of it is left, it sends what is queued. A thread
/// that has no loop waits for that. A loop goes on, and waits for it only when it stops.
class tracing : public http::middleware {
 public:
  /// Throws an `argument` error that names a bad option.
  explicit tracing(const tracing_options& options);
  // Never moved from, so that no handle is ever empty.
  tracing(const tracing&) = default;
  tracing& operator=(const tracing&) = default;
  ~tracing() = default;

  /// Starts a trace for work that no request has asked for, or continues that of `caller`.
  span start(std::string_view name, span_kind kind = span_kind::internal, const trace_context& caller = {}) const;

  /// Resolves once each span that has ended so far has been sent or given up. Cancelling only ends the wait.
  xfuture<void> flush() const;

 private:
  explicit tracing(const std::shared_ptr<detail::span_exporter>& exporter);

  std::shared_ptr<detail::span_exporter> exporter_;
};

struct trace_calls_options {
  bool forward = true;  ///< whether the server is sent `traceparent` and `tracestate`, and so can continue the trace
};

/// Middleware for `http::client::with`, which records each call as a child of the current span. A call whose answer is
/// streamed ends at the head. A URL is recorded without its query.
http::middleware trace_calls(const trace_calls_options& options = {});

}  // namespace xf::api
