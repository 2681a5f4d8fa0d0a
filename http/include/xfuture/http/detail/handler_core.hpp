#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <xfuture/http/detail/held_call.hpp>
#include <xfuture/http/request.hpp>
#include <xfuture/http/response.hpp>

namespace xf::http::detail {

/// What a handler gives: a response, which needs no future, or a future of one.
struct reply {
  reply(response&& ready) noexcept : now(std::move(ready)) {}
  reply(xfuture<response>&& pending) noexcept : later(std::move(pending)) {}

  std::optional<response> now;
  xfuture<response> later;
};

template <class T>
concept reply_like = std::is_convertible_v<T, response> || std::is_same_v<T, xfuture<response>>;

template <class F, class... Args>
concept replies_to = std::is_invocable_v<F&, Args...> && reply_like<std::invoke_result_t<F&, Args...>>;

template <class F>
concept handler_like = replies_to<F, request> || replies_to<F>;

/// What can only have been meant as a function.
template <class F>
concept function_like = std::is_function_v<std::remove_pointer_t<F>> || requires { &F::operator(); };

template <reply_like T>
reply make_reply(T&& given) {
  if constexpr (std::is_same_v<T, xfuture<response>> || std::is_same_v<T, response>) {
    return reply(std::forward<T>(given));
  } else {
    return reply(static_cast<response>(std::forward<T>(given)));
  }
}

/// What an `http::handler` points to. Whoever calls it keeps it alive until the reply has ended.
class handler_core : public shared_code {
 public:
  virtual reply call(request&& incoming) = 0;
  /// Whether the request would end at a health check or at the metrics page. The path is less the mounts above.
  virtual bool is_probe(const request& /*incoming*/, std::string_view /*raw_path*/) const { return false; }
  /// Whether it only hands the request to a router, which may have more middleware.
  virtual bool leads_to_router() const noexcept { return false; }
};

template <class F, class... Args>
concept replies_later = std::is_same_v<std::invoke_result_t<F&, Args...>, xfuture<response>>;

template <class F>
class callable_handler final : public handler_core {
 public:
  explicit callable_handler(F callable) : callable_(std::move(callable)) {}

 private:
  reply call(request&& incoming) override {
    if constexpr (!replies_to<F, request>) {
      return make_reply(callable_());
    } else if constexpr (replies_later<F, request>) {
      return call_holding(callable_, std::move(incoming));
    } else {
      return make_reply(callable_(std::move(incoming)));
    }
  }

  F callable_;
};

[[noreturn]] void refuse_empty_callable(std::string_view what);

}  // namespace xf::http::detail
