#pragma once

#include <cstdint>
#include <source_location>
#include <type_traits>
#include <utility>

#include <xfuture/core/clock.hpp>
#include <xfuture/core/detail/state.hpp>
#include <xfuture/core/detail/thread_context.hpp>
#include <xfuture/core/executor.hpp>
#include <xfuture/core/token.hpp>

namespace xf {
namespace detail {
enum class runs_on : std::uint8_t { value, failure, any_ending };
template <runs_on Trigger, class Source, class F, class Executor>
class continuation;  // if the compiler says that this is undefined, include <xfuture/core/continuation.hpp>
}  // namespace detail

/// How a wait ended for the waiter. It says nothing of how the future ended.
enum class wait_status : std::uint8_t {
  ok,         ///< the future has ended, in any state
  timeout,    ///< the deadline came first
  cancelled,  ///< the waiter's own token came first
};

/// A future of any type: all that can be done without reading the value.
/// A counted handle, as safe across threads as `std::shared_ptr`. Dropping it cancels nothing.
/// A default or moved-from one is empty: it reads as `closed`, and waiting on it is a `state` error.
class [[nodiscard]] any_future {
 public:
  any_future() noexcept = default;
  any_future(const any_future& other) noexcept
      : state_(other.valid() && !other.state_->collected() ? other.state_ : nullptr) {
    if (state_ != nullptr) state_->retain(detail::state_base::one_future);
  }
  any_future(any_future&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  any_future& operator=(any_future other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~any_future() {
    if (state_ != nullptr) state_->release(detail::state_base::one_future);
  }

  bool valid() const noexcept { return state_ != nullptr; }
  /// These two only look, and never advance anything.
  future_state state() const noexcept { return valid() ? state_->state() : future_state::closed; }
  bool done() const noexcept { return state() != future_state::pending; }

  /// Asks the producer to stop. The future stays pending until the producer ends it, and may still resolve.
  /// Returns whether this was the first request to cancel a pending future.
  bool cancel() const noexcept { return !done() && state_->request_cancel(); }
  /// A handle that can only cancel it.
  xf::canceller canceller() const noexcept { return xf::canceller(detail::cancel_ref(state_)); }

  /// Waits until the future ends, the deadline passes or `stop` is requested. Leaving early cancels nothing.
  /// A plain thread blocks, a job suspends, and the thread of a loop that is not running drives that loop. In a
  /// coroutine, a listener or a callback of a running loop, waiting for a pending future throws a `state` error. So
  /// does driving a loop on which the future can never end.
  /// It also throws inside an `xf::no_suspend` scope, and outside a job on the thread of a loop that lives on an
  /// `io_context`. With no deadline, a plain thread first spins for up to 50 microseconds if its recent waits were that
  /// short.
  wait_status wait(clock::time_point deadline = clock::never, const token& stop = {},
                   std::source_location where = std::source_location::current()) const;
  wait_status wait_for(clock::duration limit, const token& stop = {},
                       std::source_location where = std::source_location::current()) const {
    return wait(clock::after(limit), stop, where);
  }

  /// Has `node` notified when the future ends, after the watches that were added before it.
  [[nodiscard]] watch_status add_watch(watch& node) const noexcept {
    return valid() ? state_->add_watch(node) : watch_status::error;
  }
  /// Takes back and releases a watch that was added to this future, unless its notification has begun.
  /// Returns whether it did.
  bool detach_watch(watch& node) const noexcept { return valid() && state_->detach_watch(node, false); }
  /// The same, but also waits for a notification that is in progress. Never call it from that notification.
  bool remove_watch(watch& node) const noexcept { return valid() && state_->detach_watch(node, true); }

 protected:
  explicit any_future(detail::state_base* adopted) noexcept : state_(adopted) {}

  /// The state, once it is complete.
  detail::state_base& ended(std::source_location where) const {
    if (!valid() || !state_->done()) wait_as_owner(where);
    if (detail::this_thread.budget > 0) --detail::this_thread.budget;
    return *state_;
  }

 private:
  friend struct detail::access;

  void wait_as_owner(std::source_location where) const;

  detail::state_base* state_ = nullptr;
};

/// The one asynchronous result type. `T` may be `void` or move-only. A failure that nobody read is logged.
/// A function that cannot allocate its future throws `std::bad_alloc`.
template <class T>
class [[nodiscard]] xfuture : public any_future {
 public:
  using value_type = T;

  xfuture() noexcept = default;

  /// Waits as `wait()` does, then gives the value or throws why there is none. Cancelling a job that waits here
  /// cancels this future.
  /// The reference is valid while this future is and nobody moves the value out.
  detail::const_reference<T> get(std::source_location where = std::source_location::current()) const& {
    return ended(where).read();
  }
  /// Moves the value out if no other future shares it or it cannot be copied, and copies it otherwise.
  /// Reading a value that was moved out is a `state` error.
  T get(std::source_location where = std::source_location::current()) && { return ended(where).take(); }

  /// Like `get()`, but gives a failure as a value.
  xf::result<T> result(std::source_location where = std::source_location::current()) const&
    requires is_copyable<detail::stored<T>>::value
  {
    return settle(*this, where);
  }
  xf::result<T> result(std::source_location where = std::source_location::current()) && {
    return settle(std::move(*this), where);
  }

  /// Calls `function` with the value, read as `get()` would, if this future resolves. Other endings pass through.
  /// The new future gives what the function returns or throws, or what the future that it returns gives, and owns the
  /// function until then. Cancelling it reaches this future, and then the returned one.
  /// The function runs on `where`, and the new future is closed if that drops it. By default it runs now if this future
  /// has ended, and otherwise as a listener, which may not block. An empty function is an `argument` error.
  /// The function's argument lives until the new future ends. A chain of any length completes, cancels and is destroyed
  /// in constant stack, but a function that calls itself through futures that have already ended uses stack as plain
  /// recursion does.
  template <class F, executor Executor = detail::where_it_ends>
  auto then(F function, const Executor& where = {}) const& {
    return detail::continuation<detail::runs_on::value, const xfuture, F, Executor>::attach(*this, function, where);
  }
  template <class F, executor Executor = detail::where_it_ends>
  auto then(F function, const Executor& where = {}) && {
    return detail::continuation<detail::runs_on::value, xfuture, F, Executor>::attach(*this, function, where);
  }

  /// Like `then`, but calls `function` with the error if this future fails, to get a value in its place.
  template <class F, executor Executor = detail::where_it_ends>
  auto on_error(F function, const Executor& where = {}) const& {
    return detail::continuation<detail::runs_on::failure, const xfuture, F, Executor>::attach(*this, function, where);
  }
  template <class F, executor Executor = detail::where_it_ends>
  auto on_error(F function, const Executor& where = {}) && {
    return detail::continuation<detail::runs_on::failure, xfuture, F, Executor>::attach(*this, function, where);
  }

  /// Like `then`, but calls `function` with nothing after any ending, and then ends as this future did. Cancelling does
  /// not reach a future that the function returns. Its failure replaces a value, and is logged if there is none.
  template <class F, executor Executor = detail::where_it_ends>
  auto finally(F function, const Executor& where = {}) const& {
    return detail::continuation<detail::runs_on::any_ending, const xfuture, F, Executor>::attach(*this, function,
                                                                                                 where);
  }
  template <class F, executor Executor = detail::where_it_ends>
  auto finally(F function, const Executor& where = {}) && {
    return detail::continuation<detail::runs_on::any_ending, xfuture, F, Executor>::attach(*this, function, where);
  }

 private:
  friend struct detail::access;

  explicit xfuture(detail::state<T>* adopted) noexcept : any_future(adopted) {}

  detail::state<T>& ended(std::source_location where) const {
    return static_cast<detail::state<T>&>(any_future::ended(where));
  }

  template <class Self>
  static xf::result<T> settle(Self&& self, std::source_location where) {
    detail::state<T>& source = self.ended(where);
    if (!source.readable()) {
      return {self.state() == future_state::resolved ? future_state::failed : self.state(), source.read_error()};
    }
    if constexpr (std::is_void_v<T>) {
      return xf::result<T>(std::in_place);
    } else {
      try {
        return xf::result<T>(std::in_place, std::forward<Self>(self).get());
      } catch (const exception& failure) {
        return {future_state::failed, failure.error()};  // another thread has just moved the value out
      }
    }
  }
};

namespace detail {

/// The library's own way into its handles.
struct access {
  template <class T>
  static xfuture<T> adopt(state<T>* born) noexcept {
    return xfuture<T>(born);
  }
  static state_base* state_of(const any_future& future) noexcept { return future.state_; }
  static cancel_node* node_of(const token& source) noexcept { return source.node_.get(); }
  /// Any other handle, from its parts.
  template <class Handle, class... Parts>
  static Handle make(Parts... parts) noexcept {
    return Handle(std::move(parts)...);
  }
  /// What such a handle points to.
  template <class Handle>
  static auto* core_of(const Handle& handle) noexcept {
    return handle.core_.get();
  }
};

template <class T>
struct future_traits {
  static constexpr bool is_future = false;
  using value_type = T;
};
template <class T>
struct future_traits<xfuture<T>> {
  static constexpr bool is_future = true;
  using value_type = T;
};

/// The value that calling `F` leads to, whether it returns that value or a future of it.
template <class F, class... Args>
using eventual_value = typename future_traits<std::remove_cvref_t<std::invoke_result_t<F&, Args...>>>::value_type;

}  // namespace detail

/// A future that is resolved at birth. It needs no loop.
template <class T>
xfuture<std::decay_t<T>> resolved(T&& value) {
  return detail::access::adopt(new detail::state<std::decay_t<T>>(std::in_place, std::forward<T>(value)));
}
inline xfuture<void> resolved() { return detail::access::adopt(new detail::state<void>(std::in_place)); }

/// A future that has failed at birth. It needs no loop.
template <class T>
xfuture<T> failed(const error& failure) {
  auto* born = new detail::state<T>(future_state::failed);
  born->store_error(failure);
  return detail::access::adopt(born);
}

}  // namespace xf
