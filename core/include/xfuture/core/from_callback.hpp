#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <xfuture/core/bridge.hpp>
#include <xfuture/core/detail/one_report.hpp>

namespace xf {

/// How an operation that was started by `from_callback` reports. A copyable handle for any thread.
/// The first report ends the future, and later ones return false. If every copy goes unreported, the future is closed.
template <class T>
class completion {
 public:
  explicit completion(detail::counted<detail::one_report> right) noexcept : right_(std::move(right)) {}

  /// If making the value throws, the future fails with that exception.
  template <class... Args>
    requires std::is_constructible_v<detail::stored<T>, Args...>
  bool resolve(Args&&... args) const noexcept {
    detail::bridge_base* out = right_ ? right_->take() : nullptr;
    return out != nullptr && out->resolve<T>(std::forward<Args>(args)...);
  }
  bool fail(const error& failure) const noexcept { return right_ && right_->report(future_state::failed, &failure); }
  /// Confirms that the operation has stopped.
  bool cancel() const noexcept { return right_ && right_->report(future_state::cancelled); }

 private:
  detail::counted<detail::one_report> right_;
};

namespace detail {

template <class T, class Hook>
struct callback_operation : pooled {
  template <class Start>
  void start(Start& starter, completion<T> done) {
    if constexpr (std::is_void_v<Hook>) {
      starter(std::move(done));
    } else if (!is_empty_callable(hook.emplace(starter(std::move(done))))) {
      out.on_cancel([this] { (*hook)(); });
    }
  }

  bridge<T> out{this};
  std::optional<stored<Hook>> hook;  // not in the bridge, where storing it could fail once the operation has started
};

}  // namespace detail

/// Turns a callback-style operation into a future. It calls `start(done)` now, with an `xf::completion<T>`.
/// `start` may return a cancel hook, which `cancel()` runs at most once, on its own thread and never after a
/// report. The operation still has to report. The hook is destroyed before the future ends.
/// If `start` throws, the future fails with that, once `done` has reported or gone. An empty `start` is an `argument`
/// error. Any thread; no loop is needed.
template <class T, class Start>
xfuture<T> from_callback(Start start) {
  if (detail::is_empty_callable(start)) {
    return failed<T>(error(error_kind::argument, "from_callback", "the callable is empty"));
  }
  using hook = std::decay_t<std::invoke_result_t<Start&, completion<T>>>;
  auto made = std::make_unique<detail::callback_operation<T, hook>>();
  completion<T> done(
      detail::counted<detail::one_report>::adopt(new detail::one_report(detail::bridge_access::base_of(made->out))));
  auto* operation = made.release();
  xfuture<T> future = operation->out.future();
  try {
    operation->start(start, std::move(done));
  } catch (...) {
    operation->out.abandon(detail::current_error());
    return future;
  }
  operation->out.ready();
  return future;
}

}  // namespace xf
