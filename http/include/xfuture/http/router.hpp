#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <xfuture/http/handler.hpp>

namespace xf::http {
namespace detail {
class router_core;

using error_function = unique_function<std::optional<response>(const xf::error&, const request&)>;

template <class F>
error_function make_error_function(F callable) {
  constexpr bool takes_both = std::is_invocable_r_v<std::optional<response>, F&, const xf::error&, const request&>;
  constexpr bool takes_error = std::is_invocable_r_v<std::optional<response>, F&, const xf::error&>;
  static_assert(takes_both || takes_error,
                "an error hook takes (const xf::error&) or (const xf::error&, const http::request&), and returns "
                "http::response or std::optional<http::response>");
  if (xf::detail::is_empty_callable(callable)) refuse_empty_callable("error hook");
  if constexpr (takes_both) {
    return error_function(std::move(callable));
  } else if constexpr (takes_error) {
    return [kept = std::move(callable)](
               const xf::error& why, const request& /*asked*/) mutable -> std::optional<response> { return kept(why); };
  } else {
    return {};
  }
}

}  // namespace detail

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

/// Which requests a route takes, and the limits of their bodies. Each limit that is set replaces the server's.
struct route_options {
  std::optional<std::size_t> max_buffered_body = {};
  std::optional<std::uint64_t> max_body = {};
  std::optional<std::size_t> max_json_depth = {};
  std::optional<clock::duration> body_timeout = {};
  std::optional<std::size_t> max_form_parts = {};
  std::optional<std::uint64_t> max_decoded_body = {};
  std::optional<std::size_t> max_parsed_json = {};
  /// Names such as "shop.test", addresses, or "*.shop.test" for all names below that. With none, any host.
  std::vector<std::string> hosts = {};
  /// Names of the server's endpoints. With none, any listener.
  std::vector<std::string> listeners = {};
};

/// One of a route's `hosts` as a router compares it: in small letters and Punycode, and without a final dot.
/// Throws an `argument` error that says what is wrong with it. Any thread.
std::string canonical_host(std::string_view written);

/// A handler that chooses among others by path and method, and answers 404, 405, HEAD and OPTIONS itself.
/// Copies share their routes. Add them all before it serves on another thread.
///
/// A pattern is a decoded path whose segments may be `{name}`, which matches one that is not empty, and whose last may
/// be `{name...}`, which matches the rest. From left to right, a literal wins over `{name}`, and that over the rest.
/// Adding throws an `argument` error for a malformed pattern, and for one that conflicts with an earlier one.
///
/// Among the routes that match, one for the exact host wins over one for a wildcard, the longest first, and that over
/// one for any host. Then the path decides, and then a route that names the listener wins. The host is
/// `request::host()` without case, port or a final dot. A router that has hosts answers 400 to one that other servers
/// could read as another, such as one with a percent escape.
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
  /// A path that has routes for other methods gets their 405, and does not reach `target`.
  router& mount(std::string_view prefix, const handler& target, const route_options& options = {});
  /// A function that gives the whole prefixes under which routers that still exist have mounted this one, through any
  /// nesting, in sorted order: none if it is not mounted, and an empty one for a mount at "/". The function is for any
  /// thread, and does not keep the router alive, so one of the router's own routes may hold it.
  std::function<std::vector<std::string>()> prefix_reader() const;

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

  /// Has `callable` answer for each failure in this router's middleware and routes, and in the routers below it: what
  /// is thrown or fails, an `http::error` that is returned, and the library's own answers, such as a 404 or a 429.
  /// It takes the `const xf::error&`, and if it likes the `const http::request&`, as the handler left it and without
  /// its body and its connection. It is called on the request's loop, and may not wait. It returns one of:
  ///
  /// - a response, which inherits fields such as `Allow` and `Retry-After`;
  /// - `std::nullopt`, which leaves the failure to the hooks of the routers above, and then to the format;
  /// - an `http::error`, which goes on to those in the failure's place. So does what it throws.
  ///
  /// A failure of 500 or more is logged unless the answer is a 4xx. A second call replaces the hook.
  template <class F>
  router& on_error(F callable) {
    return set_error_hook(detail::make_error_function(std::move(callable)));
  }

  /// Has `callable`, which is as for `on_error`, write the failures that no hook has answered, in place of plain text.
  /// The format of the innermost router comes first, and after every hook, also those of the routers above.
  template <class F>
  router& format_errors(F callable) {
    return set_error_format(detail::make_error_function(std::move(callable)));
  }

 private:
  router& set_error_hook(detail::error_function added);
  router& set_error_format(detail::error_function added);
  router& add_middleware(unique_function<detail::reply(request&&, const next&)> added);
  void add_stored(middleware&& added);
};

/// Whether `answer` tells of a failure: its status is 400 or more, or an error hook has given it for one, as with a
/// redirect to a login page. For middleware that must not let a failed request take effect.
bool is_failure(const response& answer) noexcept;

}  // namespace xf::http
