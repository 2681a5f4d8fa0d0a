#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <xfuture/api/detail/endpoint.hpp>
#include <xfuture/api/security.hpp>
#include <xfuture/core/job.hpp>
#include <xfuture/http/router.hpp>

namespace xf::api {
namespace detail {
struct catalog;
}

/// For the OpenAPI document.
struct router_options {
  std::string title = "API";
  std::string version = "1";
  std::string description = {};
};

struct route_options {
  std::string summary = {};
  std::string description = {};
  std::vector<std::string> tags = {};
  std::string operation_id = {};  ///< by default, made of the method and the pattern
  std::vector<int> errors = {};   ///< statuses that the handler fails with, beside those that its types imply
  bool deprecated = false;
  bool hidden = false;  ///< whether the document leaves the route out

  // All of `http::route_options`. They are not in a base class, which designated initialisers could not name.
  std::optional<std::size_t> max_buffered_body = {};
  std::optional<std::uint64_t> max_body = {};
  std::optional<std::size_t> max_json_depth = {};
  std::optional<clock::duration> body_timeout = {};
  std::optional<std::size_t> max_form_parts = {};
  std::optional<std::uint64_t> max_decoded_body = {};
  std::optional<std::size_t> max_parsed_json = {};
  std::vector<std::string> hosts = {};
  std::vector<std::string> listeners = {};
};

/// An `http::router` whose handlers may say in their types what they take and give, and which answers each failure
/// with `api::problem`, unless an `on_error` hook has. Copies share their routes. Add them all before it serves on
/// another thread.
///
/// A typed handler takes any of the types of parameters.hpp, and `http::request`. It returns one of these, or a future
/// of one: a value (200), nothing (204), `created` (201), an `http::response`, or an optional of those (404 if empty).
/// The router owns it. Its parameters last until its future ends, and cancelling the request reaches that future.
///
/// What an `http::handler` takes is a plain route, which the document lists only if it has a summary.
class router : public http::router {
 public:
  explicit router(const router_options& options = {});

  // Never moved from, so that no handle is ever empty.
  router(const router&) noexcept = default;
  router& operator=(const router&) noexcept = default;

  /// Throws an `argument` error as `http::router` does, and also if the handler takes the body twice or for a GET, or
  /// does not take one `path` for each `{name}` of the pattern. One that takes the request may take no `path` at all.
  template <class F>
  router& route(std::string_view method, std::string_view pattern, F target, const route_options& options = {}) {
    static_assert(detail::plain_handler<F> || detail::has_one_signature<F>,
                  "a typed handler is a function, or a lambda whose parameters are not auto");
    if constexpr (detail::plain_handler<F>) {
      add_plain(method, pattern, http::handler(std::move(target)), options);
    } else if constexpr (detail::has_one_signature<F>) {
      detail::endpoint* made = nullptr;
      if (!is_empty(target)) made = new detail::typed_endpoint<F>(std::move(target));
      add_typed(method, pattern, std::unique_ptr<detail::endpoint>(made), options);
    }
    return *this;
  }

  /// Also answers HEAD, unless that has a route of its own.
  template <class F>
  router& get(std::string_view pattern, F target, const route_options& options = {}) {
    return route("GET", pattern, std::move(target), options);
  }
  template <class F>
  router& post(std::string_view pattern, F target, const route_options& options = {}) {
    return route("POST", pattern, std::move(target), options);
  }
  template <class F>
  router& put(std::string_view pattern, F target, const route_options& options = {}) {
    return route("PUT", pattern, std::move(target), options);
  }
  template <class F>
  router& patch(std::string_view pattern, F target, const route_options& options = {}) {
    return route("PATCH", pattern, std::move(target), options);
  }
  template <class F>
  router& del(std::string_view pattern, F target, const route_options& options = {}) {
    return route("DELETE", pattern, std::move(target), options);
  }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
  /// As `http::router::mount`. The routes of an `api::router` join this one's document, under `prefix`.
  router& mount(std::string_view prefix, const router& target, const http::route_options& options = {});
  router& mount(std::string_view prefix, const http::handler& target, const http::route_options& options = {});
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  /// As `http::router::use`. The document says of every route here and below that it needs a `secured` one's scheme.
  template <class F>
  router& use(F callable) {
    if constexpr (std::is_base_of_v<secured, F>) {
      add_secured(callable);
    } else {
      http::router::use(std::move(callable));
    }
    return *this;
  }

  /// A handler that answers with the OpenAPI 3.1 document, which also has the routes that are added later. Its servers
  /// are the prefixes that this router is mounted under. The handler does not keep the router alive.
  http::handler openapi() const;
  /// The same document, as it is now.
  std::string document() const;

 private:
  template <class F>
  static bool is_empty(const F& target) {
    if constexpr (std::is_pointer_v<F> || requires { target.operator bool(); }) return !target;
    return false;
  }

  void add_plain(std::string_view method, std::string_view pattern, const http::handler& target,
                 const route_options& options);
  void add_typed(std::string_view method, std::string_view pattern, std::unique_ptr<detail::endpoint> target,
                 const route_options& options);
  void add_secured(const secured& check);

  std::shared_ptr<detail::catalog> catalog_;
};

namespace detail {

template <class F, class R, class... Args>
auto as_job(F&& function, const spawn_options& options, signature<R, Args...> /*type*/) {
  return [kept = std::forward<F>(function), name = std::string(options.name),
          stack_size = options.stack_size](std::remove_cvref_t<Args>... arguments) mutable {
    return start_job(
        [&kept, ... owned = std::move(arguments)]() mutable { return kept(static_cast<Args&&>(owned)...); },
        {.name = name, .stack_size = stack_size});
  };
}

}  // namespace detail

/// A typed handler that runs `function` as a job for each request, so that it may `get()` any future at any depth.
/// `function` is a typed handler that returns no future. `options.handle` is ignored.
template <detail::has_one_signature F>
auto as_job(F function, const spawn_options& options = {}) {
  return detail::as_job(std::move(function), options, detail::signature_of<F>());
}

}  // namespace xf::api
