#pragma once

#include <utility>

#include <xfuture/core/detail/cancel_node.hpp>
#include <xfuture/core/function.hpp>

namespace xf {
namespace detail {
struct access;
}

/// Tells whether cancellation was requested. A copyable handle for any thread, which keeps no value alive.
/// A default one is never requested.
class token {
 public:
  token() noexcept = default;
  explicit token(detail::cancel_ref node) noexcept : node_(std::move(node)) {}

  bool requested() const noexcept { return node_.get() != nullptr && node_.get()->cancel_requested(); }

 private:
  friend struct detail::access;
  friend class token_callback;
  friend class token_source;

  detail::cancel_ref node_;
};

/// Can request a cancellation and do nothing else. A copyable handle for any thread, which keeps no value alive.
class canceller {
 public:
  canceller() noexcept = default;
  explicit canceller(detail::cancel_ref node) noexcept : node_(std::move(node)) {}

  /// Runs the token's callbacks on this thread. Returns whether this was the first call.
  bool cancel() const noexcept { return node_.get() != nullptr && node_.get()->request_cancel(); }

 private:
  detail::cancel_ref node_;
};

/// Makes a token that belongs to no future. Copies share the token, on any threads.
class token_source {
 public:
  /// Cancelling `parent` reaches this token too, and never the other way.
  explicit token_source(const xf::token& parent = {});

  xf::token token() const noexcept { return xf::token(node_); }
  /// Runs the token's callbacks on this thread. Returns whether this was the first call.
  bool cancel() const noexcept { return node_.get() != nullptr && node_.get()->request_cancel(); }

 private:
  detail::cancel_ref node_;
};

/// Calls a function once when a token is requested, for as long as this object lives.
/// The call is on the cancelling thread and outside all locks, or in the constructor if that came earlier.
/// What the function throws is logged. It must not wait for the future that the token belongs to.
class token_callback : private detail::cancel_hook {
 public:
  /// Throws an `argument` error if `callback` is empty.
  token_callback(token watched, unique_function<void()> callback);
  /// Waits for the function if another thread is running it. The function itself may destroy this object.
  ~token_callback();

  token_callback(const token_callback&) = delete;
  token_callback& operator=(const token_callback&) = delete;

 private:
  token watched_;
  unique_function<void()> callback_;
};

}  // namespace xf
