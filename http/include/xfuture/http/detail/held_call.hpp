#pragma once

#include <coroutine>
#include <exception>
#include <utility>

#include <xfuture/core/detail/follower.hpp>
#include <xfuture/http/request.hpp>
#include <xfuture/http/response.hpp>

// Calls a handler so that its parameters last until its future ends, also if it is no coroutine itself and only lends
// them to one. Under the Itanium ABI the caller owns a parameter until the end of the calling expression. So the caller
// here is a coroutine, which stops in the middle of that expression.
namespace xf::http::detail {

/// Keeps valid what a request has given out, such as its path and its values, after the request has been passed on.
using request_pin = xf::detail::counted<request_data>;
void retain(request_data& data) noexcept;
void release(request_data& data) noexcept;
request_pin pin(const request& incoming);

#if defined(__clang__) || __GNUC__ >= 14

struct held_call {
  struct promise_type : watch, xf::detail::pooled {
    template <class... Others>
    explicit promise_type(xfuture<response>& out, const Others&... /*others*/) noexcept
        : watch([](watch& /*self*/) noexcept {}, destroy_frame), answer(out) {}

    held_call get_return_object() noexcept { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() const noexcept { return {}; }
    std::suspend_always final_suspend() const noexcept { return {}; }
    std::suspend_always yield_value(xfuture<response>&& given) const noexcept {
      answer = std::move(given);
      return {};
    }
    void return_void() const noexcept {}
    void unhandled_exception() noexcept { thrown = std::current_exception(); }
    static void destroy_frame(watch& self) noexcept;

    xfuture<response>& answer;  // the caller's, so only until the call has returned
    std::exception_ptr thrown;
  };

  /// Makes the call, and has the frame destroyed when its future has ended. Throws what the callable throws.
  void start() const;

  std::coroutine_handle<promise_type> frame;
};

template <class F, class... Rest>
held_call prepare_call(xfuture<response>& /*answer*/, request_pin /*kept*/, F& callable, request& incoming,
                       const Rest&... rest) {
  co_yield callable(request(std::move(incoming)), Rest(rest)...);
}

template <class F, class... Rest>
xfuture<response> call_holding(F& callable, request&& incoming, const Rest&... rest) {
  xfuture<response> answer;
  prepare_call(answer, pin(incoming), callable, incoming, rest...).start();
  return answer;
}

#else

// An older g++ miscompiles coroutines, so a program that it builds has none to lend a parameter to.
template <class F, class... Rest>
xfuture<response> call_holding(F& callable, request&& incoming, const Rest&... rest) {
  return xf::detail::call_and_keep([&callable, &rest..., kept = pin(incoming), owned = std::move(incoming)]() mutable {
    return callable(std::move(owned), Rest(rest)...);
  });
}

#endif

}  // namespace xf::http::detail
