#include <xfuture/http/client.hpp>

#include <xfuture/core.hpp>
#include <xfuture/http/destination.hpp>

#include "http/internal/construction.hpp"
#include "http/src/client/call_state.hpp"
#include "http/src/client/held_connection.hpp"
#include "http/src/content/field_parameters.hpp"
#include "http/src/message/scan.hpp"
#include "http/src/message/target.hpp"

namespace xf::http {
namespace {

using detail::call_settings;
using detail::client_core;
using detail::counted;

// A call's own timeout names its phase, so it gets this long to come first.
constexpr clock::duration middleware_grace = std::chrono::milliseconds(10);
constexpr clock::duration usual_buffered_timeout = std::chrono::minutes(5);

xfuture<response> locate_and_call(client_core& core, detail::outgoing& message, std::string_view target,
                                  call_settings&& settings) {
  message.where = core.locate(target);
  if (core.options().raw && !core.options().base_url.empty() && detail::is_absolute_target(target)) {
    message.fields.set("Host", detail::split_target(target).authority);
  }
  return detail::start_call(core, message, std::move(settings));
}

xfuture<response> refusal_of(const detail::outgoing& message) {
  return failed<response>(detail::request_failure(message.method, message.where, request_phase::preparing, false,
                                                  xf::detail::current_error()));
}

xfuture<response> after_middleware(client_core& core, request outgoing) {
  detail::outgoing message;
  try {
    message.method = outgoing.method();
    message.fields = std::move(outgoing.headers());
    message.content = std::move(outgoing.body());
    auto* const given = outgoing.find<call_settings>();
    return locate_and_call(core, message, outgoing.target(),
                           given != nullptr ? std::move(*given) : call_settings(core.options(), {}, false));
  } catch (...) {
    return refusal_of(message);
  }
}

// Without its boundary nobody can read a multipart body, so a type that the caller chose gets that of the body.
void set_content_type(headers& fields, std::string_view own_type) {
  const std::optional<std::string_view> chosen = fields.get("content-type");
  if (!chosen) return fields.add("Content-Type", own_type);
  const std::optional<detail::field_parameters> own = detail::field_parameters::parse(own_type);
  const std::optional<std::string> boundary = own ? own->find("boundary") : std::nullopt;
  if (boundary && !chosen->empty()) fields.set("Content-Type", detail::with_parameter(*chosen, "boundary", *boundary));
}

// Middleware may wait, or answer with a body of its own, so the deadline and the buffering are kept up here too.
xfuture<response> through_middleware(handler chain, request outgoing, call_settings settings) {
  const clock::time_point deadline = settings.deadline + std::min(middleware_grace, clock::never - settings.deadline);
  outgoing.set(settings);
  response answer = co_await xf::timeout(chain(std::move(outgoing)), deadline);
  if (settings.buffered && answer.body().size() != 0 && detail::access::source_of(answer.body()) != nullptr) {
    body whole = co_await xf::timeout(answer.body().read_all(settings.max_buffered_body), deadline);
    whole.set_trailers(answer.body().trailers());
    answer.body() = std::move(whole);
  }
  co_return answer;
}

}  // namespace

detail::call_settings::call_settings(const client_options& usual, const request_options& own, bool reads_all)
    : head_timeout(own.head_timeout.value_or(usual.head_timeout)),
      body_timeout(own.body_timeout.value_or(usual.body_timeout)),
      max_buffered_body(own.max_buffered_body.value_or(usual.max_buffered_body)),
      max_redirects(own.max_redirects.value_or(usual.max_redirects)),
      on_head(own.on_head),
      on_upload(own.on_upload),
      on_download(own.on_download),
      on_phase(own.on_phase),
      began(on_phase ? clock::now() : clock::time_point()),
      buffered(reads_all) {
  if (head_timeout <= clock::duration::zero() || body_timeout <= clock::duration::zero()) {
    throw exception(error_kind::argument, "request options", "head_timeout or body_timeout is not positive");
  }
  const std::optional<clock::duration> timeout = own.timeout ? own.timeout : usual.timeout;
  if (timeout && *timeout <= clock::duration::zero())
    throw exception(error_kind::timeout, "", "the deadline has already passed");
  if (timeout || buffered) deadline = clock::after(timeout.value_or(usual_buffered_timeout));
}

struct client::call {
  std::string_view method;
  std::string_view target;
  headers fields;
  body content;
  bool buffered;
  request* original = nullptr;  // what the views point into, if there is one
  std::optional<std::string_view> content_type = {};
};

client::client(const client_options& options) : core_(decltype(core_)::adopt(new client_core(options, {}))) {}

client::client(const runtime& workers, const client_options& options)
    : core_(decltype(core_)::adopt(new client_core(options, detail::loops_of(workers)))) {}

client client::behind(router middleware) const {
  // As middleware, and not as a route, the end of the chain also gets the targets that are not paths.
  if (chain_) {
    middleware.use([inner = *chain_](request outgoing, const next& /*unused*/) { return inner(std::move(outgoing)); });
  } else {
    middleware.use([core = core_](request outgoing, const next& /*unused*/) {
      return after_middleware(*core, std::move(outgoing));
    });
  }
  client wrapped = *this;
  wrapped.chain_ = middleware;
  return wrapped;
}

xfuture<response> client::send(call&& made, const request_options& options) const {
  detail::outgoing message;
  try {
    if (!detail::is_token(made.method)) throw exception(error_kind::argument, "", "the method is not a token");
    message.method = made.method;
    for (const field each : options.headers) made.fields.add(each.name, each.value);
    if (made.content_type) set_content_type(made.fields, *made.content_type);
    call_settings settings(core_->options(), options, made.buffered);
    if (made.original != nullptr) settings.account = detail::access::data_of(*made.original).account;
    if (!chain_) {
      message.fields = std::move(made.fields);
      message.content = std::move(made.content);
      return locate_and_call(*core_, message, made.target, std::move(settings));
    }

    message.where = core_->locate(made.target);
    request outgoing = made.original != nullptr ? std::move(*made.original) : detail::access::new_request();
    // Middleware may log the target, so a password leaves it first.
    const bool has_account = !message.where.credentials().empty() && core_->takes_as_url(made.target);
    if (has_account && !made.fields.contains("authorization")) {
      made.fields.add("Authorization", message.where.credentials());
    }
    if (has_account || made.original == nullptr) {
      detail::access::data_of(outgoing).set_line(message.method,
                                                 has_account ? message.where.text().view() : made.target);
    }
    outgoing.set(destination{std::string(message.where.host()), message.where.port()});
    outgoing.headers() = std::move(made.fields);
    outgoing.body() = std::move(made.content);
    auto start = [chain = *chain_, owned = std::move(outgoing), kept = std::move(settings)]() mutable {
      return through_middleware(chain, std::move(owned), std::move(kept));
    };
    xf::detail::loop_core& loop = core_->loop_for(message.where);
    return loop.is_current() ? start() : loop_handle(counted<xf::detail::loop_core>(&loop)).spawn(std::move(start));
  } catch (...) {
    return refusal_of(message);
  }
}

xfuture<response> client::send(request& outgoing, const request_options& options, bool buffered) const {
  return send({outgoing.method(), outgoing.target(), std::move(outgoing.headers()), std::move(outgoing.body()),
               buffered, &outgoing},
              options);
}

xfuture<response> client::fetch(std::string_view method, std::string_view url, body content,
                                const request_options& options) const {
  return send({method, url, {}, std::move(content), true}, options);
}

xfuture<response> client::stream(std::string_view method, std::string_view url, body content,
                                 const request_options& options) const {
  return send({method, url, {}, std::move(content), false}, options);
}

xfuture<response> client::fetch(std::string_view method, std::string_view url, typed_body content,
                                const request_options& options) const {
  return send({method, url, {}, std::move(content.content), true, nullptr, content.type}, options);
}

xfuture<response> client::stream(std::string_view method, std::string_view url, typed_body content,
                                 const request_options& options) const {
  return send({method, url, {}, std::move(content.content), false, nullptr, content.type}, options);
}

net::stream take_connection(response& switched) {
  detail::held_connection* const held = detail::held_connection::in(switched.body());
  if (held == nullptr) {
    throw exception(error_kind::state, "take_connection", "the response has switched no protocol, or it was taken");
  }
  net::stream taken = std::move(held->connection);
  switched.body() = {};
  return taken;
}

}  // namespace xf::http
