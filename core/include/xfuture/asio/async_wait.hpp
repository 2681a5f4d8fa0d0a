#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <asio/system_executor.hpp>
#include <xfuture/core/future.hpp>
#include <xfuture/core/log.hpp>

namespace xf {
namespace detail {

template <class T>
struct asio_signature {
  using type = void(std::exception_ptr, T);
};
template <>
struct asio_signature<void> {
  using type = void(std::exception_ptr);
};

template <class T, class Handler>
class asio_waiter final : private watch {
 public:
  asio_waiter(xfuture<T> awaited, Handler handler)
      : watch([](watch& self) noexcept { static_cast<asio_waiter&>(self).on_end(); }),
        awaited_(std::move(awaited)),
        handler_(std::move(handler)),
        work_(asio::get_associated_executor(handler_)) {}

  static void start(std::unique_ptr<asio_waiter> owned) {
    if (auto slot = asio::get_associated_cancellation_slot(owned->handler_); slot.is_connected()) {
      slot.assign([target = owned->awaited_.canceller()](asio::cancellation_type /*kind*/) { target.cancel(); });
    }
    asio_waiter& waiter = *owned.release();
    if (waiter.awaited_.add_watch(waiter) != watch_status::pending) waiter.on_end();
  }

 private:
  using executor_type = asio::associated_executor_t<Handler>;

  void on_end() noexcept {
    auto completion = [self = std::unique_ptr<asio_waiter>(this)] { self->complete(); };
    try {
      if constexpr (std::is_same_v<executor_type, asio::system_executor>) {
        completion();
      } else {
        asio::post(executor_type(work_.get_executor()), std::move(completion));
      }
    } catch (...) {
      log(log_level::error, "the handler of xf::async_wait", current_error().message());
    }
  }

  void complete() {
    asio::get_associated_cancellation_slot(handler_).clear();
    std::exception_ptr thrown;
    std::optional<stored<T>> value;
    try {
      if constexpr (std::is_void_v<T>) {
        awaited_.get();
      } else {
        value.emplace(std::move(awaited_).get());
      }
    } catch (...) {
      thrown = std::current_exception();
    }
    if constexpr (std::is_void_v<T>) {
      std::move(handler_)(thrown);
    } else {
      std::move(handler_)(thrown, std::move(value).value_or(T()));
    }
  }

  xfuture<T> awaited_;
  Handler handler_;
  asio::executor_work_guard<executor_type> work_;
};

}  // namespace detail

/// Waits for a future as an Asio operation, whose signature is `void(std::exception_ptr, T)`. `T` must have a default
/// value, which goes with a failure. The handler runs on its own executor, or with none where the future ends.
/// Any Asio cancellation is passed to the future, and the operation lasts until the future has ended.
template <class T, class Token>
auto async_wait(xfuture<T> awaited, Token&& token) {
  return asio::async_initiate<Token, typename detail::asio_signature<T>::type>(
      []<class Handler>(Handler handler, xfuture<T> future) {
        using waiter = detail::asio_waiter<T, Handler>;
        waiter::start(std::make_unique<waiter>(std::move(future), std::move(handler)));
      },
      token, std::move(awaited));
}

}  // namespace xf
