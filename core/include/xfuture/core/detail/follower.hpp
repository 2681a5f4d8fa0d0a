#pragma once

#include <type_traits>
#include <utility>

#include <xfuture/core/bridge.hpp>
#include <xfuture/core/detail/task_base.hpp>

namespace xf::detail {

/// Reports to `out` how the complete future `source` ended, reading it as an rvalue. `Out` is `T`, or `void` to
/// leave the value where it is.
template <class T, class Out>
void forward_ending(xfuture<T>& source, bridge<Out>& out) noexcept {
  const future_state ending = source.state();
  if (!source.valid()) {
    out.fail(error(error_kind::state, "future", "the future is empty: it is a default one, or was moved from"));
  } else if (ending == future_state::cancelled) {
    out.cancel();
  } else if (ending == future_state::closed) {
    out.close();
  } else if (!access::state_of(source)->readable()) {
    const error failure = access::state_of(source)->read_error();
    confirms_cancel(bridge_access::base_of(out).target(), failure) ? out.cancel() : out.fail(failure);
  } else if constexpr (std::is_void_v<Out>) {
    out.resolve();
  } else {
    try {
      out.resolve(std::move(source).get());
    } catch (...) {
      out.fail(current_error());
    }
  }
}

/// Calls `callable`, and gives what it returns or throws as a future.
template <class F, class... Args>
xfuture<eventual_value<F, Args...>> call_as_future(F& callable, Args&&... args) {
  using returned = std::remove_cvref_t<std::invoke_result_t<F&, Args...>>;
  try {
    if constexpr (future_traits<returned>::is_future) {
      return callable(std::forward<Args>(args)...);
    } else if constexpr (std::is_void_v<returned>) {
      callable(std::forward<Args>(args)...);
      return resolved();
    } else {
      return resolved(callable(std::forward<Args>(args)...));
    }
  } catch (...) {
    return failed<eventual_value<F, Args...>>(current_error());
  }
}

/// An operation that reports when another future has ended, on the thread that ends it.
template <class T>
class follower : public pooled, private watch {
 public:
  follower() : watch([](watch& self) noexcept { static_cast<follower&>(self).on_source(); }) {}
  follower(const follower&) = delete;
  follower& operator=(const follower&) = delete;
  virtual ~follower() = default;

  /// Ends set-up. `source` is a member of the derived object.
  xfuture<T> follow(const any_future& source, cancellation policy) noexcept {
    xfuture<T> future = out_.future();
    if (policy == cancellation::forward) out_.on_cancel([&source] { source.cancel(); });
    const supervision kind = policy == cancellation::forward ? supervision::relayed : supervision::direct;
    if (source.valid()) access::state_of(source)->set_supervisor(this_thread.loop, kind);
    return listen(source, std::move(future), true);
  }

  /// Like `follow`, but cancelling ends the operation at once as `cancelled`, and leaves `source` alone.
  xfuture<T> observe(const any_future& source) noexcept {
    out_.on_cancel([this, &source] {
      if (!source.detach_watch(*this)) return;
      forget_source();
      out_.cancel();
    });
    return listen(source, out_.future(), false);
  }

 protected:
  /// Must report to `out_`.
  virtual void source_ended() noexcept = 0;

  bridge<T> out_{this};

 private:
  xfuture<T> listen(const any_future& source, xfuture<T> future, bool bound) noexcept {
    if (source.done()) {
      source_ended();
    } else {
      bridge_access::base_of(out_).target().set_source(*access::state_of(source), bound);
      if (source.add_watch(*this) != watch_status::pending) on_source();
    }
    out_.ready();
    return future;
  }

  void on_source() noexcept {
    forget_source();
    source_ended();
  }

  void forget_source() noexcept {
    state_base& own = bridge_access::base_of(out_).target();
    own.forget_source();
    own.wait_for_inspection();
  }
};

/// Ends as its source does.
template <class T>
class mirror final : public follower<T> {
 public:
  explicit mirror(xfuture<T> mirrored) : source(std::move(mirrored)) {}

  xfuture<T> source;

 private:
  void source_ended() noexcept override { forward_ending(source, this->out_); }
};

/// Holds a callable in place until the future that it returned has ended.
template <class F, class T>
class kept_call final : public follower<T> {
 public:
  explicit kept_call(F callable) : callable_(std::move(callable)) {}

  template <class... Args>
  xfuture<T> call(Args&&... args) {
    source_ = call_as_future(callable_, std::forward<Args>(args)...);
    return this->follow(source_, cancellation::forward);
  }

 private:
  void source_ended() noexcept override { forward_ending(source_, this->out_); }

  F callable_;
  xfuture<T> source_;
};

/// Calls `callable` now, and keeps it alive until the future that it returns has ended.
template <class F, class... Args>
xfuture<eventual_value<F, Args...>> call_and_keep(F callable, Args&&... args) {
  using value = eventual_value<F, Args...>;
  if (is_empty_callable(callable)) return failed<value>(error(error_kind::argument, "call", "the callable is empty"));
  auto* operation = new kept_call<F, value>(std::move(callable));
  try {
    return operation->call(std::forward<Args>(args)...);
  } catch (...) {
    delete operation;
    throw;
  }
}

}  // namespace xf::detail
