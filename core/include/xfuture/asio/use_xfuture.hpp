#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <asio/async_result.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/error.hpp>
#include <asio/execution/context.hpp>
#include <asio/post.hpp>
#include <asio/query.hpp>
#include <xfuture/asio/host.hpp>
#include <xfuture/core/bridge.hpp>
#include <xfuture/core/loop.hpp>

namespace xf {

/// The type of `use_xfuture`.
struct use_xfuture_t {};

/// A completion token that makes an Asio operation return an `xfuture`. A leading `error_code` or `exception_ptr` fails
/// it, and the other arguments are its value, as a tuple if there are several. The operation still borrows what Asio
/// says it does. Cancelling, from any thread, sends it a terminal cancellation on its own executor, or on the starting
/// thread's loop if it names none, and its I/O object must then last until the future has ended.
/// The future ends `closed` if the context is destroyed first. A loop that lives on the same context cannot run it
/// while it stops, and so ends the future without waiting for the operation.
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

/// What the handler, the future's operation and a cancellation on its way share. Only for the operation's executor.
struct asio_link final : host_operation {
  void emit() {
    if (out != nullptr) signal.emit(asio::cancellation_type::terminal);
  }

  /// Gives the right to report, once.
  bridge_base* take() noexcept {
    unlink();
    return std::exchange(out, nullptr);
  }

  // A task's operation may be borrowing its locals. Any other may have lost its I/O object, which a signal would touch.
  void abandon(const loop_core& stopping) noexcept override {
    bridge_base& ended = *take();
    const bool requested = ended.target().cancel_requested();
    const bool awaited = ended.target().supervision_on(stopping) != supervision::none;
    try {
      if (requested || awaited) signal.emit(asio::cancellation_type::terminal);
    } catch (...) {
      log(log_level::error, "an Asio operation could not be cancelled", current_error().message());
    }
    ended.report(requested ? future_state::cancelled : future_state::closed);
  }

  asio::cancellation_signal signal;
  bridge_base* out = nullptr;
};

template <class T>
struct asio_operation : pooled {
  static std::string describe() { return "an Asio operation"; }

  bridge<T> out{this};
};

template <class T>
class asio_handler {
 public:
  using cancellation_slot_type = asio::cancellation_slot;

  asio_handler(bridge<T>& out, std::shared_ptr<asio_link> link) noexcept
      : out_(&out), link_(std::move(link)), slot_(link_->signal.slot()) {}
  asio_handler(asio_handler&&) noexcept = default;
  asio_handler& operator=(asio_handler&&) = delete;
  ~asio_handler() {
    if (link_ != nullptr && link_->take() != nullptr) out_->close();
  }

  cancellation_slot_type get_cancellation_slot() const noexcept { return slot_; }

  template <class... Values>
  void operator()(Values&&... values) {
    if (link_->take() != nullptr) out_->resolve(std::forward<Values>(values)...);
  }

  template <class Outcome, class... Values>
    requires asio_outcome<std::decay_t<Outcome>>
  void operator()(Outcome&& outcome, Values&&... values) {
    const std::optional<error> failure = outcome ? std::optional(error_from_asio(outcome)) : std::nullopt;
    if (link_->take() == nullptr) return;
    if (!failure) {
      out_->resolve(std::forward<Values>(values)...);
    } else {
      out_->cancel_requested() && means_aborted(*failure) ? out_->cancel() : out_->fail(*failure);
    }
  }

 private:
  bridge<T>* out_;
  std::shared_ptr<asio_link> link_;
  cancellation_slot_type slot_;
};

/// A cancellation signal is not thread-safe, so it is sent where the operation runs.
template <class Initiation>
unique_function<void()> asio_cancel_hook(const Initiation& initiation, std::shared_ptr<asio_link> target) {
  if constexpr (requires { initiation.get_executor(); }) {
    return [executor = initiation.get_executor(), target] { asio::post(executor, [target] { target->emit(); }); };
  } else {
    return [home = this_loop(), target] {
      // A stopping loop would drop what is posted, but cancels on its own thread.
      if (access::core_of(home) == this_thread.loop) return target->emit();
      home.execute([target] { target->emit(); });
    };
  }
}

template <class Initiation>
void track_if_hosted(const Initiation& initiation, host_operation& operation) {
  if constexpr (!requires { initiation.get_executor(); }) {
    asio_host::track(operation, nullptr);
  } else if constexpr (asio::can_query_v<decltype(initiation.get_executor()), asio::execution::context_t>) {
    asio_host::track(operation, &asio::query(initiation.get_executor(), asio::execution::context));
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
    const auto link = std::make_shared<xf::detail::asio_link>();
    owned->out.on_cancel(xf::detail::asio_cancel_hook(initiation, link));
    xf::detail::track_if_hosted(initiation, *link);
    auto& operation = *owned.release();
    link->out = &xf::detail::bridge_access::base_of(operation.out);
    return_type future = operation.out.future();
    try {
      std::forward<Initiation>(initiation)(xf::detail::asio_handler<value_type>(operation.out, link),
                                           std::forward<Parameters>(parameters)...);
    } catch (...) {
      operation.out.abandon(xf::detail::current_error());
      return future;
    }
    operation.out.ready();
    return future;
  }
};
