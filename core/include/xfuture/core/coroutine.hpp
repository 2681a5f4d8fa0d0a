#pragma once

#include <coroutine>
#include <source_location>
#include <type_traits>
#include <utility>

#include <xfuture/core/detail/task_base.hpp>
#include <xfuture/core/future.hpp>

// Makes any function that returns `xfuture<T>` able to be a coroutine.
//
// It runs at once up to its first wait, and always resumes on the loop of the thread that started it. A request to
// cancel it goes to whatever it awaits, now and later, and each await lasts until that future ends. It ends `cancelled`
// by letting the `cancelled` exception out after one. Its locals and parameters are gone before its future ends.
//
// An await allocates nothing. On a thread that has no loop, awaiting a pending future throws a `state` error.
//
// After 128 awaits that complete at once, the next goes through the loop's queue, so that other tasks get their turn.
// After 112, an operation on a stream, a channel or the like goes through the queue too, where a request to cancel can
// reach it. It keeps its place, and no later call overtakes it.
namespace xf {
namespace detail {

/// `Future` is a const reference or an rvalue reference, which decides how the value is read.
template <class Future>
struct [[nodiscard]] settling {
  Future future;
};

class coroutine_base : public task_base, public pooled {
 public:
  coroutine_base(state_base& own, std::coroutine_handle<> frame) noexcept : task_base(own, resume), frame_(frame) {
    begin();
  }

  std::suspend_never initial_suspend() const noexcept { return {}; }
  auto final_suspend() noexcept {
    leave();
    return finisher{*this};
  }
  void unhandled_exception() noexcept;

  /// False if the coroutine is to go on at once.
  bool suspend_on(const any_future& awaited, std::source_location where);

 protected:
  future_state ending_ = future_state::resolved;

 private:
  struct finisher {
    explicit finisher(coroutine_base& ended) noexcept : coroutine(ended) {}
    bool await_ready() const noexcept { return coroutine.finish_unseen(); }
    void await_suspend(std::coroutine_handle<> /*frame*/) const noexcept { coroutine.finish(); }
    void await_resume() const noexcept {}
    coroutine_base& coroutine;
  };

  static void resume(work& self) noexcept;
  void finish() noexcept;
  // One that never waited has not returned its future yet, so nobody can see that end before the parameters do.
  bool finish_unseen() noexcept {
    return !has_ties() && ending_ == future_state::resolved && own_state().resolve_unseen();
  }

  std::coroutine_handle<> frame_;
};

template <class Future, bool AsResult>
class future_awaiter {
 public:
  future_awaiter(Future future, std::source_location where) noexcept : future_(future), where_(where) {}

  bool await_ready() const noexcept { return future_.done() && this_thread.budget > 0; }
  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> frame) const {
    return frame.promise().suspend_on(future_, where_);
  }
  decltype(auto) await_resume() const {
    if constexpr (AsResult) {
      return static_cast<reading>(future_).result();
    } else {
      return static_cast<reading>(future_).get();
    }
  }

 private:
  using reading =
      std::conditional_t<std::is_const_v<std::remove_reference_t<Future>>, Future, std::remove_reference_t<Future>&&>;

  Future future_;
  std::source_location where_;
};

template <class T>
class coroutine_result : public coroutine_base {
 public:
  using coroutine_base::coroutine_base;

  template <class Value = T>
    requires std::is_convertible_v<Value, T>
  void return_value(Value&& value) noexcept {
    ending_ = static_cast<state<T>&>(own_state()).store_value(std::forward<Value>(value));
  }
};

template <>
class coroutine_result<void> : public coroutine_base {
 public:
  using coroutine_base::coroutine_base;

  void return_void() const noexcept {}
};

template <class T>
class coroutine_promise final : public coroutine_result<T> {
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13 && !defined(XFUTURE_ALLOW_UNSOUND_COROUTINES)
  static_assert(sizeof(stored<T>) == 0,
                "g++ 12 and older free some temporaries of a co_await expression twice. Compile coroutines with "
                "clang 16+ or g++ 14+, or define XFUTURE_ALLOW_UNSOUND_COROUTINES to take the risk.");
#endif

 public:
  coroutine_promise()
      : coroutine_result<T>(*new state<T>(future_state::pending),
                            std::coroutine_handle<coroutine_promise>::from_promise(*this)) {}

  xfuture<T> get_return_object() noexcept { return access::adopt(&static_cast<state<T>&>(this->own_state())); }

  template <class U>
  auto await_transform(const xfuture<U>& future,
                       std::source_location where = std::source_location::current()) noexcept {
    return future_awaiter<const xfuture<U>&, false>(future, where);
  }
  template <class U>
  auto await_transform(xfuture<U>&& future, std::source_location where = std::source_location::current()) noexcept {
    return future_awaiter<xfuture<U>&, false>(future, where);
  }
  template <class Future>
  auto await_transform(settling<Future> settled,
                       std::source_location where = std::source_location::current()) noexcept {
    return future_awaiter<std::remove_reference_t<Future>&, true>(settled.future, where);
  }
};

}  // namespace detail

/// `co_await xf::settle(f)` awaits `f` as usual, and gives an `xf::result` instead of throwing.
/// It borrows `f`, so await it in the same expression.
template <class T>
detail::settling<const xfuture<T>&> settle(const xfuture<T>& future) noexcept {
  return {future};
}
template <class T>
detail::settling<xfuture<T>&&> settle(xfuture<T>&& future) noexcept {
  return {std::move(future)};
}

}  // namespace xf

template <class T, class... Args>
struct std::coroutine_traits<xf::xfuture<T>, Args...> {
  using promise_type = xf::detail::coroutine_promise<T>;
};
