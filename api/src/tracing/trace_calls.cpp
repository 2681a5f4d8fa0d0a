#include <xfuture/api/tracing.hpp>

#include <charconv>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/destination.hpp>

#include "api/src/tracing/forwarded_state.hpp"

namespace xf::api {
namespace {

// The names are those of OpenTelemetry's conventions for HTTP. A query often holds a secret, so it is left out.
void describe_call(span& call, const http::request& outgoing) {
  call.set("http.request.method", outgoing.method());
  const std::string_view target = outgoing.target().substr(0, outgoing.target().find_first_of("?#"));
  call.set(target.starts_with('/') ? "url.path" : "url.full", target);

  if (const auto* const base = outgoing.find<http::destination>(); base != nullptr && target.starts_with('/')) {
    call.set("server.address", base->host);
    call.set("server.port", int{base->port});
    return;
  }
  std::string_view host = outgoing.host();
  if (host.empty()) return;
  int port = target.starts_with("https:") ? 443 : 80;
  if (const std::size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    std::from_chars(host.data() + colon + 1, host.data() + host.size(), port);
    host = host.substr(0, colon);
  }
  call.set("server.address", host.starts_with('[') ? host.substr(1, host.size() - 2) : host);
  call.set("server.port", port);
}

void forward_trace(const trace_context& context, http::headers& fields) {
  if (!context.valid()) return;
  fields.set("traceparent", context.traceparent());
  const detail::forwarded_state* const state = detail::state_of_caller.find();
  if (state != nullptr && state->trace_id == context.trace_id()) fields.set("tracestate", state->entries);
}

xfuture<http::response> record_call(span call, xfuture<http::response> sent) {
  result<http::response> answer = co_await settle(std::move(sent));
  if (!answer) {
    call.set("error.type", to_string(answer.error().kind()));
    call.fail(answer.error());
  } else {
    call.set("http.response.status_code", answer->status());
    if (answer->status() >= 400) {
      call.set("error.type", std::to_string(answer->status()));
      call.fail("the server answered " + std::to_string(answer->status()));
    }
  }
  call.end();
  co_return std::move(answer).value();
}

}  // namespace

http::middleware trace_calls(const trace_calls_options& options) {
  return [forwards = options.forward](http::request outgoing, http::next rest) {
    span call(outgoing.method(), span_kind::client);
    if (forwards) forward_trace(call.context(), outgoing.headers());
    if (!call.recording()) return rest(std::move(outgoing));
    describe_call(call, outgoing);
    xfuture<http::response> sent = rest(std::move(outgoing));
    return record_call(std::move(call), std::move(sent));
  };
}

}  // namespace xf::api
