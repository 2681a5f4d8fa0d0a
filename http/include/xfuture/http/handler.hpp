#pragma once

#include <type_traits>
#include <utility>

#include <xfuture/http/detail/handler_core.hpp>

namespace xf::http {

/// Anything that answers requests: a function, a router, or one of those wrapped in another.
/// A counted handle for any thread. Copies share the callable, so with several threads it is called on them at once.
class handler {
 public:
  /// Owns a callable that takes an `http::request` or nothing, and returns an `http::response` or a future of one.
  /// Throws an `argument` error if it is empty.
  template <class F>
    requires(!std::is_base_of_v<handler, F> && (detail::replies_to<F, request> || detail::replies_to<F>))
  handler(F callable) {
    if (xf::detail::is_empty_callable(callable)) detail::refuse_empty_callable("handler");
    core_ = core_pointer::adopt(new detail::callable_handler<F>(std::move(callable)));
  }
  // Never moved from, so that no handle is ever empty.
  handler(const handler&) noexcept = default;
  handler& operator=(const handler&) noexcept = default;
  ~handler() = default;

  /// Calls it on this thread, and keeps it alive until the future ends. What it throws fails the future.
  /// Cancelling reaches the future that it returned.
  xfuture<response> operator()(request incoming) const;

 protected:
  using core_pointer = xf::detail::counted<detail::handler_core>;

  explicit handler(core_pointer core) noexcept : core_(std::move(core)) {}

 private:
  friend struct xf::detail::access;

  core_pointer core_;
};

}  // namespace xf::http
