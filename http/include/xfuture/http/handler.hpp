#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include <xfuture/core/job.hpp>
#include <xfuture/http/detail/handler_core.hpp>

namespace xf::http {

/// Anything that answers requests: a function, a router, or one of those wrapped in another.
/// A counted handle for any thread. Copies share the callable, so with several threads it is called on them at once.
class handler {
 public:
  /// Owns a callable that takes an `http::request` or nothing, and returns an `http::response` or a future of one.
  /// Its parameter lasts until that future ends. Throws an `argument` error if it is empty.
  template <class F>
    requires(!std::is_base_of_v<handler, F> && (detail::handler_like<F> || detail::function_like<F>))
  handler(F callable) {
    static_assert(detail::handler_like<F>,
                  "a handler takes http::request or nothing, and returns http::response or xfuture<http::response>. A "
                  "typed handler needs an api::router, which you can mount");
    if constexpr (detail::handler_like<F>) {
      if (xf::detail::is_empty_callable(callable)) detail::refuse_empty_callable("handler");
      core_ = core_pointer::adopt(new detail::callable_handler<F>(std::move(callable)));
    }
  }

  // Never moved from, so that no handle is ever empty.
  handler(const handler&) noexcept = default;
  handler& operator=(const handler&) noexcept = default;
  ~handler() = default;

  /// Calls it on this thread. What it throws fails the future, and cancelling reaches the future that it returned.
  /// It is kept alive until that future ends, and after that for as long as its response's body or tunnel runs.
  xfuture<response> operator()(request incoming) const;

 protected:
  using core_pointer = xf::detail::counted<detail::handler_core>;

  explicit handler(core_pointer core) noexcept : core_(std::move(core)) {}

 private:
  friend struct xf::detail::access;

  core_pointer core_;
};

/// A handler that runs `function` as a job for each request, so that it may `get()` any future at any depth.
/// `function` takes an `http::request` or nothing, and returns an `http::response`. `options.handle` is ignored.
template <class F>
  requires(std::is_invocable_r_v<response, F&, request> || std::is_invocable_r_v<response, F&>)
handler as_job(F function, const spawn_options& options = {}) {
  if (xf::detail::is_empty_callable(function)) detail::refuse_empty_callable("as_job");
  return [kept = std::move(function), name = std::string(options.name),
          stack_size = options.stack_size](request incoming) mutable {
    auto call = [&kept, owned = std::move(incoming)]() mutable -> response {
      if constexpr (std::is_invocable_v<F&, request>) {
        return kept(std::move(owned));
      } else {
        static_cast<void>(request(std::move(owned)));
        return kept();
      }
    };
    return start_job(std::move(call), {.name = name, .stack_size = stack_size});
  };
}

}  // namespace xf::http
