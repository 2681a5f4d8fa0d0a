#pragma once

#include <type_traits>
#include <utility>

#include <xfuture/core/future.hpp>

namespace xf::detail {

/// A function for another thread and the only promise of its future, apart from their types.
/// Whoever is given one must call `finish`, once.
struct pool_work {
  /// Destroys the function, and then publishes.
  void finish(future_state ending) noexcept {
    function.reset();
    own.publish(ending);
    own.release(state_base::one_keeper);
  }
  void fail(const error& failure) noexcept {
    own.store_error(failure);
    finish(future_state::failed);
  }

  state_base& own;
  unique_function<future_state(state_base& own)> function;  // stores the value, and gives the ending to publish
};

template <class F>
decltype(auto) call_with_token(F& function, state_base& own) {
  if constexpr (std::is_invocable_v<F&, token>) {
    return function(token(cancel_ref(&own)));
  } else {
    return function();
  }
}

template <class F>
using pool_value = std::remove_cvref_t<decltype(call_with_token(std::declval<F&>(), std::declval<state_base&>()))>;

/// Wraps `function` as `pool_work`, and passes that to `start`, which does not throw.
template <class F, class Start>
xfuture<pool_value<F>> start_pool_work(F function, Start start) {
  using value = pool_value<F>;
  static_assert(!future_traits<value>::is_future,
                "work for a thread pool returns a plain value: call get() inside it, or use spawn for a coroutine");
  if (is_empty_callable(function)) {
    return failed<value>(error(error_kind::argument, "give work to a thread pool", "the callable is empty"));
  }
  decltype(pool_work::function) erased = [held = std::move(function)](state_base& own) mutable {
    if constexpr (std::is_void_v<value>) {
      call_with_token(held, own);
      return future_state::resolved;
    } else {
      return static_cast<state<value>&>(own).store_value(call_with_token(held, own));
    }
  };
  auto* born = new state<value>(future_state::pending);
  xfuture<value> future = access::adopt(born);
  start(pool_work{*born, std::move(erased)});
  return future;
}

}  // namespace xf::detail
