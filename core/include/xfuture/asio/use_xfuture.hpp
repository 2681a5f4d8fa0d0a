#pragma once

#include <exception>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <asio/async_result.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/error.hpp>
#include <asio/post.hpp>
#include <xfuture/core/bridge.hpp>
#include <xfuture/core/loop.hpp>

namespace xf {

/// The type of `use_xfuture`.
struct use_xfuture_t {};

/// A completion token that makes an Asio operation return an `xfuture`. A leading `error_code` or `exception_ptr` fails
/// it, and the other arguments are its value, as a tuple if there are several. The operation still borrows what Asio
/// says it does. Cancelling, from any thread, sends it a terminal cancellation on its own executor, or on the starting
/// thread's loop if it names none. The future ends `closed` if the context is destroyed first.
inline constexpr use_xfuture_t use_xfuture;

namespace detail {

template <class... Values>
struct packed {
  using type = std::tuple<Values...>;
};
template <class Value>
struct packed<Value> {
  using type = Value;
};
template <>
struct packed<> {
  using type = void;
};

template <class T>
concept asio_outcome = std::is_same_v<T, std::error_code> || std::is_same_v<T, std::exception_ptr>;

template <class... Arguments>
struct asio_value : packed<Arguments...> {};
template <asio_outcome Outcome, class... Values>
struct asio_value<Outcome, Values...> : packed<Values...> {};

inline error error_from_asio(const std::exception_ptr& thrown) noexcept { return error::from_exception(thrown); }
inline error error_from_asio(const std::error_code& code) {
  const std::string_view operation = "an Asio operation";
  if (code == asio::error::operation_aborted) return {error_kind::cancelled, operation, code.message(), code};
  const bool is_errno = code.category() == asio::error::get_system_category();
  return {is_errno ? error::from_errno("", code.value()).kind() : error_kind::io, operation, code.message(), code};
}

inline bool means_aborted(const error& failure) noexcept {
  return failure.kind() == error_kind::cancelled || failure.code() == asio::error::operation_aborted;
}

/// Outlives the operation while a cancellation is on its way, which then finds it finished.
struct asio_signal {
  void emit() {
    if (!finished) signal.emit(asio::cancellation_type::terminal);
  }

  asio::cancellation_signal signal;
  bool finished = false;
};

template <class T>
struct asio_operation : pooled {
  static std::string describe() { return "an Asio operation"; }

  bridge<T> out{this};
  std::shared_ptr<asio_signal> cancellation = std::make_shared<asio_signal>();
};

template <class T>
class asio_handler {
 public:
  using cancellation_slot_type = asio::cancellation_slot;

  explicit asio_handler(asio_operation<T>& operation) noexcept
      : operation_(&operation), slot_(operation.cancellation->signal.slot()) {}
  asio_handler(asio_handler&& other) noexcept
      : operation_(std::exchange(other.operation_, nullptr)), slot_(other.slot_) {}
  asio_handler& operator=(asio_handler&&) = delete;
  ~asio_handler() {
    if (operation_ != nullptr) finish().close();
  }

  cancellation_slot_type get_cancellation_slot() const noexcept { return slot_; }

  template <class... Values>
  void operator()(Values&&... values) {
    finish().resolve(std::forward<Values>(values)...);
  }

  template <class Outcome, class... Values>
    requires asio_outcome<std::decay_t<Outcome>>
  void operator()(Outcome&& outcome, Values&&... values) {
    if (!outcome) return static_cast<void>(finish().resolve(std::forward<Values>(values)...));
    const error failure = error_from_asio(outcome);
    bridge<T>& out = finish();
    out.cancel_requested() && means_aborted(failure) ? out.cancel() : out.fail(failure);
  }

 private:
  bridge<T>& finish() noexcept {
    operation_->cancellation->finished = true;
    return std::exchange(operation_, nullptr)->out;
  }

  asio_operation<T>* operation_;
  cancellation_slot_type slot_;
};

/// A cancellation signal is not thread-safe, so it is sent where the operation runs.
template <class Initiation>
unique_function<void()> asio_cancel_hook(const Initiation& initiation, std::shared_ptr<asio_signal> target) {
  if constexpr (requires { initiation.get_executor(); }) {
    return [executor = initiation.get_executor(), target] { asio::post(executor, [target] { target->emit(); }); };
  } else {
    return [home = this_loop(), target] {
      static_cast<void>(home.spawn([target] {
        target->emit();
        return resolved();
      }));
    };
  }
}

}  // namespace detail
}  // namespace xf

template <class R, class... Arguments>
class asio::async_result<xf::use_xfuture_t, R(Arguments...)> {
 public:
  using value_type = typename xf::detail::asio_value<std::decay_t<Arguments>...>::type;
  using return_type = xf::xfuture<value_type>;

  template <class Initiation, class... Parameters>
  static return_type initiate(Initiation&& initiation, xf::use_xfuture_t /*token*/, Parameters&&... parameters) {
    auto owned = std::make_unique<xf::detail::asio_operation<value_type>>();
    owned->out.on_cancel(xf::detail::asio_cancel_hook(initiation, owned->cancellation));
    auto& operation = *owned.release();
    return_type future = operation.out.future();
    try {
      std::forward<Initiation>(initiation)(xf::detail::asio_handler<value_type>(operation),
                                           std::forward<Parameters>(parameters)...);
    } catch (...) {
      operation.out.abandon(xf::detail::current_error());
      return future;
    }
    operation.out.ready();
    return future;
  }
};
