#pragma once

#include <type_traits>
#include <utility>

#include <xfuture/core/future.hpp>

namespace xf {

template <class T>
class bridge;
template <class T>
struct promise_and_future;

/// The writing end of a future. A counted handle, as safe across threads as `std::shared_ptr`.
/// The first ending that any copy writes wins, and later ones return false. Listeners run on the writing thread.
/// When the last copy goes while the future is pending, the future is closed.
template <class T>
class xpromise {
 public:
  xpromise() noexcept = default;
  xpromise(const xpromise& other) noexcept
      : state_(other.valid() && !other.state_->collected() ? other.state_ : nullptr) {
    if (state_ != nullptr) state_->retain_promise();
  }
  xpromise(xpromise&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  xpromise& operator=(xpromise other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~xpromise() {
    if (state_ != nullptr) state_->release_promise();
  }

  /// False for a default or moved-from promise, which writes nothing.
  bool valid() const noexcept { return state_ != nullptr; }

  /// If copying or converting the value throws, the future stays pending. A value that loses is not moved from.
  template <class Value = detail::stored<T>>
    requires(!std::is_void_v<T> && std::is_convertible_v<Value, T>)
  bool resolve(Value&& value) const {
    if constexpr (std::is_same_v<Value, T> || std::is_nothrow_constructible_v<T, Value>) {
      return write_value(std::forward<Value>(value));
    } else {
      return write_value(static_cast<T>(std::forward<Value>(value)));
    }
  }
  bool resolve() const noexcept
    requires std::is_void_v<T>
  {
    return write_value();
  }

  bool fail(const error& failure) const noexcept { return valid() && state_->end(future_state::failed, &failure); }
  /// Confirms a cancellation. The token is requested, and its callbacks run, before the future shows it.
  bool cancel() const noexcept { return valid() && state_->end(future_state::cancelled); }
  /// Leaves without a result. The token is requested, and its callbacks run, before the future shows it.
  bool close() const noexcept { return valid() && state_->end(future_state::closed); }

  /// Requested when someone cancels the future.
  xf::token token() const noexcept { return xf::token(detail::cancel_ref(state_)); }

 private:
  friend class bridge<T>;
  template <class U>
  friend promise_and_future<U> make_promise();

  explicit xpromise(detail::state<T>* adopted) noexcept : state_(adopted) {}

  template <class... Args>
  bool write_value(Args&&... args) const noexcept {
    detail::state<T>* target = state_;
    if (target == nullptr || !target->claim()) return false;
    target->publish(target->store_value(std::forward<Args>(args)...));
    return true;
  }

  detail::state<T>* state_ = nullptr;
};

template <class T>
struct promise_and_future {
  xpromise<T> promise;
  xfuture<T> future;
};

/// A pending future and its promise. They need no loop.
template <class T>
promise_and_future<T> make_promise() {
  auto* born = new detail::state<T>(future_state::pending);
  return {xpromise<T>(born), detail::access::adopt(born)};
}

/// The same, with a token that is also requested when `parent` is.
template <class T>
promise_and_future<T> make_promise(const token& parent) {
  promise_and_future<T> made = make_promise<T>();
  if (auto* above = detail::access::node_of(parent)) detail::access::state_of(made.future)->follow(*above);
  return made;
}

}  // namespace xf
