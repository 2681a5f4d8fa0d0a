#pragma once

#include <optional>
#include <type_traits>
#include <utility>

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
class handler_core {
 public:
  handler_core() = default;
  handler_core(const handler_core&) = delete;
  handler_core& operator=(const handler_core&) = delete;
  virtual ~handler_core() = default;

  virtual reply call(request&& incoming) = 0;

  friend void retain(handler_core& core) noexcept { core.handles_.add(); }
  friend void release(handler_core& core) noexcept {
    if (core.handles_.drop()) delete &core;
  }

 private:
  xf::detail::use_count handles_;
};

/// Whether the first call that matches takes the request by reference, which a coroutine would outlive.
template <class F>
concept borrows_request = std::is_invocable_v<F&, request&> && !requires { &F::template operator()<request>; };

template <class F>
class callable_handler final : public handler_core {
 public:
  explicit callable_handler(F callable) : callable_(std::move(callable)) {}

 private:
  reply call(request&& incoming) override {
    if constexpr (replies_to<F, request>) {
      static_assert(!borrows_request<F> || !std::is_same_v<std::invoke_result_t<F&, request>, xfuture<response>>,
                    "a handler that returns a future must take http::request by value");
      return make_reply(callable_(std::move(incoming)));
    } else {
      return make_reply(callable_());
    }
  }

  F callable_;
};

[[noreturn]] void refuse_empty_callable(std::string_view what);

}  // namespace xf::http::detail
