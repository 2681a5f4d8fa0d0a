#pragma once

#include <type_traits>
#include <utility>

#include <xfuture/core/promise.hpp>

namespace xf::detail {

/// Stores a function's value in `own`, and gives the ending to publish.
using pool_function = unique_function<future_state(state_base& own)>;

/// A function for another thread, and the bridge to its future. Whoever is given one must start or refuse it.
class pool_work;
pool_work& make_pool_work(state_base& target, pool_function function);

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
  pool_function erased = [held = std::move(function)](state_base& own) mutable {
    if constexpr (std::is_void_v<value>) {
      call_with_token(held, own);
      return future_state::resolved;
    } else {
      return static_cast<state<value>&>(own).store_value(call_with_token(held, own));
    }
  };
  auto ends = make_promise<value>();
  pool_work& work = make_pool_work(*access::state_of(ends.future), std::move(erased));
  ends.promise = {};
  start(work);
  return std::move(ends.future);
}

}  // namespace xf::detail
