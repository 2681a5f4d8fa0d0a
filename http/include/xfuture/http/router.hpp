#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <xfuture/http/handler.hpp>

namespace xf::http {
namespace detail {
class router_core;
}
class middleware;

/// What follows a middleware: the later ones, and then the route. A copyable handle for any thread.
class next {
 public:
  /// Passes the request on. What a later handler throws fails the future, and cancelling reaches that handler.
  /// The views and the values that the request gave beforehand stay valid until the middleware's own future ends.
  xfuture<response> operator()(request incoming) const;
  /// The same, but a failure becomes the response that the server would send for it, and is logged as it would be.
  /// For middleware that must see every response.
  xfuture<response> answer(request incoming) const;

  // Never moved from, so that no handle is ever empty.
  next(const next&) noexcept = default;
  next& operator=(const next&) noexcept = default;
  ~next() = default;

 private:
  friend class detail::router_core;

  next(detail::handler_core& router, std::size_t position, detail::handler_core& end) noexcept
      : router_(&router), end_(&end), position_(position) {}

  xf::detail::counted<detail::handler_core> router_;
  detail::handler_core* end_;
  std::size_t position_;
};

/// Limits of one route's request bodies. Each that is set replaces the server's.
struct route_options {
  std::optional<std::size_t> max_buffered_body = {};
  std::optional<std::uint64_t> max_body = {};
  std::optional<std::size_t> max_json_depth = {};
  std::optional<clock::duration> body_timeout = {};
  std::optional<std::size_t> max_form_parts = {};
  std::optional<std::uint64_t> max_decoded_body = {};
  std::optional<std::size_t> max_parsed_json = {};
};

/// A handler that chooses among others by path and method, and answers 404, 405, HEAD and OPTIONS itself.
/// Copies share their routes. Add them all before it serves on another thread.
///
/// A pattern is a decoded path whose segments may be `{name}`, which matches one that is not empty, and whose last may
/// be `{name...}`, which matches the rest. From left to right, a literal wins over `{name}`, and that over the rest.
/// Adding throws an `argument` error for a malformed pattern, and for one that conflicts with an earlier one.
class router : public handler {
 public:
  router();

  router& route(std::string_view method, std::string_view pattern, handler target, const route_options& options = {});
  /// For every method that has no route of its own.
  router& any(std::string_view pattern, handler target, const route_options& options = {});

  /// Also answers HEAD, unless that has a route of its own.
  router& get(std::string_view pattern, handler target, const route_options& options = {}) {
    return route("GET", pattern, target, options);
  }
  router& post(std::string_view pattern, handler target, const route_options& options = {}) {
    return route("POST", pattern, target, options);
  }
  router& put(std::string_view pattern, handler target, const route_options& options = {}) {
    return route("PUT", pattern, target, options);
  }
  router& patch(std::string_view pattern, handler target, const route_options& options = {}) {
    return route("PATCH", pattern, target, options);
  }
  router& del(std::string_view pattern, handler target, const route_options& options = {}) {
    return route("DELETE", pattern, target, options);
  }

  /// Gives `target` every request at or below `prefix` that no route takes, with the prefix dropped from its `path()`.
  router& mount(std::string_view prefix, handler target, const route_options& options = {});

  /// Adds middleware: a callable that takes an `http::request` and an `http::next`, and returns a response or a future
  /// of one. It runs after those added before it, for every request that reaches this router, matched or not.
  template <class F>
  router& use(F callable) {
    static_assert(
        detail::replies_to<F, request, next>,
        "middleware takes (http::request, http::next), and returns http::response or xfuture<http::response>");
    if constexpr (std::is_same_v<F, middleware>) {
      add_stored(std::move(callable));
    } else if constexpr (detail::replies_to<F, request, next>) {
      if (xf::detail::is_empty_callable(callable)) detail::refuse_empty_callable("middleware");
      add_middleware([kept = std::move(callable)](request&& incoming, const next& rest) mutable {
        if constexpr (detail::replies_later<F, request, next>) {
          return detail::reply(detail::call_holding(kept, std::move(incoming), rest));
        } else {
          const detail::request_pin pinned = detail::pin(incoming);
          return detail::make_reply(kept(std::move(incoming), next(rest)));
        }
      });
    }
    return *this;
  }

 private:
  router& add_middleware(unique_function<detail::reply(request&&, const next&)> added);
  void add_stored(middleware&& added);
};

}  // namespace xf::http
