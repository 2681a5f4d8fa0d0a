#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include <xfuture/http/middleware.hpp>

#include "http/src/handlers/router/reply_steps.hpp"

namespace xf::http::detail {

/// What `http::next` points to. It owns nothing, and is valid until the reply has ended.
struct onward {
  /// Throws what a handler throws.
  reply pass(request&& incoming) const;
  /// Whether the request would reach a health check or the metrics page, through any mounted routers.
  bool leads_to_probe(const request& incoming) const;

  router_core& router;
  std::size_t position;
  handler_core& end;
};

/// Middleware in two halves, one for the request and one for the response. A router runs a row of filters with no
/// future if the handler answers at once, and with one for them all if it does not.
/// A filter outlives the responses that have passed it, and their `on_finished` callbacks.
class filter : public shared_code {
 public:
  /// Gives nothing to let the request go on, or else the reply. The steps apply to either, as they do to a failure's
  /// response. It is called on several threads at once. What it gives to `replace_locals` holds for
  /// all that follows, and for the steps.
  virtual std::optional<reply> enter(request& incoming, const onward& rest, reply_steps& steps) = 0;
  /// For one that has asked for it with `call_before_handler`: the request has passed the middleware of every router.
  virtual void before_handler(request& /*incoming*/) {}
};

/// Those that ask first are called first.
void call_before_handler(request& incoming, filter& waiting);
/// For the router that is about to call a handler, if the request `has_waiting_filters`.
void call_waiting_filters(request& incoming);

middleware as_middleware(xf::detail::counted<filter> own);

template <class Filter, class... Args>
middleware make_filter(Args&&... args) {
  return as_middleware(xf::detail::counted<filter>::adopt(new Filter(std::forward<Args>(args)...)));
}

inline xfuture<response> as_future(reply given) {
  return given.now ? resolved(std::move(*given.now)) : std::move(given.later);
}

}  // namespace xf::http::detail
