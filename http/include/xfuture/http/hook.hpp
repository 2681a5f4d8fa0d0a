#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include <xfuture/core/continuation.hpp>
#include <xfuture/core/function.hpp>
#include <xfuture/core/promise.hpp>

namespace xf::http {

/// The future of a hook's call. Unlike others it may be dropped without a word, since many hooks never wait.
class hook_call : public xfuture<void> {
 public:
  explicit hook_call(xfuture<void> started) noexcept : xfuture<void>(std::move(started)) {}
};

/// A function that may wait: it returns a future, whose value is ignored, or anything else. Copies share the function.
template <class... Args>
class hook {
 public:
  hook() noexcept = default;
  hook(std::nullptr_t) noexcept {}
  template <class F>
    requires(!std::same_as<F, hook> && std::is_invocable_v<F&, Args...>)
  hook(F callable) {
    if (xf::detail::is_empty_callable(callable)) return;
    function_ = std::make_shared<function>([kept = std::move(callable)](Args... args) mutable -> xfuture<void> {
      using returned = std::remove_cvref_t<std::invoke_result_t<F&, Args...>>;
      if constexpr (std::is_base_of_v<xfuture<void>, returned>) {
        return kept(std::forward<Args>(args)...);
      } else if constexpr (xf::detail::future_traits<returned>::is_future) {
        return kept(std::forward<Args>(args)...).then([](const auto& /*value*/) {});
      } else {
        static_cast<void>(kept(std::forward<Args>(args)...));
        return resolved();
      }
    });
  }

  explicit operator bool() const noexcept { return function_ != nullptr; }

  /// Calls the function on this thread, and throws what it throws. An empty hook does nothing. Cancelling reaches the
  /// function's future. Keep a copy of the hook, and the arguments, until that has ended.
  hook_call operator()(Args... args) const {
    return hook_call(function_ != nullptr ? (*function_)(std::forward<Args>(args)...) : resolved());
  }

 private:
  using function = unique_function<xfuture<void>(Args...)>;

  std::shared_ptr<function> function_;
};

}  // namespace xf::http
