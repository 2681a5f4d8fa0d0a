#pragma once

#include <unistd.h>

#include <array>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/buffer.hpp>
#include <asio/dispatch.hpp>
#include <asio/socket_base.hpp>
#include <asio/write.hpp>
#include <xfuture/asio/use_xfuture.hpp>
#include <xfuture/core/cleanup.hpp>
#include <xfuture/core/coroutine.hpp>
#include <xfuture/net/detail/native_socket.hpp>
#include <xfuture/net/transport.hpp>

namespace xf::net {
namespace detail {

using asio_callback = void (*)(const std::error_code&, std::size_t);

template <class Stream>
concept asio_stream =
    std::is_move_constructible_v<Stream> && requires(Stream& io, std::error_code& failure, asio_callback done) {
      io.async_read_some(asio::mutable_buffer(), done);
      io.async_write_some(asio::const_buffer(), done);
      io.lowest_layer().close(failure);
    };

/// Starts something on the executor of an Asio object, which may not be touched elsewhere.
template <class Executor, class Start>
struct on_executor {
  Executor get_executor() const noexcept { return executor; }

  template <class... Arguments>
  void operator()(Arguments... arguments) {
    // A loop that lives on that context is its only thread, and still closes its streams when it no longer runs it.
    if constexpr (asio::can_query_v<Executor, asio::execution::context_t>) {
      if (xf::detail::asio_host::hosts_this_thread(asio::query(executor, asio::execution::context))) {
        return start(std::move(arguments)...);
      }
    }
    asio::dispatch(executor,
                   [run = std::move(start), ... given = std::move(arguments)]() mutable { run(std::move(given)...); });
  }

  Executor executor;
  Start start;
};

template <asio_stream Stream>
class asio_transport final : public transport {
 public:
  explicit asio_transport(Stream io) : executor_(io.get_executor()), shared_(std::make_shared<shared>(std::move(io))) {
    if constexpr (is_socket) {
      socket_ = shared_->io.lowest_layer().native_handle();
      shared_->peer = peer_of_socket(socket_);
    }
  }

  xfuture<std::optional<bytes>> receive() override {
    return run<std::optional<bytes>>([state = shared_](auto handler) {
      const asio::cancellation_slot slot = handler.get_cancellation_slot();
      auto report = [state, done = std::move(handler)](const std::error_code& code, std::size_t count) mutable {
        std::exception_ptr failure;
        std::optional<bytes> data;
        try {
          if (count != 0 || !code) data.emplace(std::string_view(state->buffer.data(), count));
          if (!data && code != asio::error::eof) failure = state->failure("receive from", code);
        } catch (...) {
          failure = std::current_exception();
        }
        done(std::move(failure), std::move(data));
      };
      state->io.async_read_some(asio::buffer(state->buffer), asio::bind_cancellation_slot(slot, std::move(report)));
    });
  }

  xfuture<void> send(bytes data) override {
    return run<>([state = shared_, data = std::move(data)](auto handler) mutable {
      // What the system takes at once needs no turn of the context, which a loop that is stopping cannot give.
      if constexpr (is_socket && std::is_base_of_v<typename Stream::lowest_layer_type, Stream>) {
        std::error_code code;
        if (!state->io.non_blocking()) state->io.non_blocking(true, code);
        if (!code) data.remove_prefix(state->io.write_some(asio::buffer(data.data(), data.size()), code));
        if (data.empty() || (code && code != asio::error::would_block)) return handler(state->failure("send to", code));
      }
      const asio::cancellation_slot slot = handler.get_cancellation_slot();
      auto report = [state, data, done = std::move(handler)](const std::error_code& code, std::size_t) mutable {
        done(state->failure("send to", code));
      };
      asio::async_write(state->io, asio::buffer(data.data(), data.size()),
                        asio::bind_cancellation_slot(slot, std::move(report)));
    });
  }

  xfuture<void> shutdown_write() override {
    return run<>([state = shared_](auto handler) {
      if constexpr (is_tls) {
        // How the peer answers, by close_notify or by leaving, is for the receive to tell. Asio reports an
        // abort when that receive has taken the answer.
        state->io.async_shutdown([state, done = std::move(handler)](const std::error_code& code) mutable {
          const bool has_failed = is_errno(code) && !peer_has_left(code) && code != asio::error::operation_aborted;
          done(has_failed ? state->failure("send to", code) : std::exception_ptr());
        });
      } else {
        std::error_code code;
        if constexpr (is_socket) state->io.lowest_layer().shutdown(asio::socket_base::shutdown_send, code);
        handler(peer_has_left(code) ? std::exception_ptr() : state->failure("send to", code));
      }
    });
  }

  void abort() noexcept override {
    aborted_ = true;
    try {
      if (closing_.valid()) return closing_.abort();
      on([state = shared_] {
        std::error_code ignored;
        if constexpr (is_socket) state->io.lowest_layer().set_option(asio::socket_base::linger(true, 0), ignored);
        state->io.lowest_layer().close(ignored);
      })();
    } catch (...) {
      log(log_level::error, "an Asio stream could not be aborted", xf::detail::current_error().message());
    }
  }

  // TCP drops what it has yet to send if bytes reach a closed socket, so a socket is closed as the library's own are.
  xfuture<void> close() override {
    co_await run<>([state = shared_](auto handler) {
      std::error_code ignored;
      if constexpr (is_socket) state->released = state->io.lowest_layer().release(ignored);
      state->io.lowest_layer().close(ignored);
      handler(std::exception_ptr());
    });
    if (shared_->released < 0) co_return;
    closing_ = adopt_socket(std::exchange(shared_->released, -1));
    if (aborted_) closing_.abort();
    co_await xf::shield(closing_.close());
  }

  address peer() const override { return shared_->peer; }
  address local() const override { return is_socket ? local_end_of_socket(socket_) : address(); }
  std::size_t bytes_in_flight() const noexcept override { return is_socket ? bytes_in_flight_on(socket_) : 0; }

 private:
  using executor_type = decltype(std::declval<Stream&>().get_executor());

  static constexpr bool is_socket = requires(Stream& io) { io.lowest_layer().remote_endpoint(); };
  static constexpr bool is_tls =
      requires(Stream& io, void (*done)(const std::error_code&)) { io.async_shutdown(done); };

  static bool is_errno(const std::error_code& code) { return code.category() == asio::error::get_system_category(); }
  static bool peer_has_left(const std::error_code& code) {
    return code == asio::error::not_connected || code == asio::error::broken_pipe;
  }

  /// Asio's handlers own it too, since a loop that stops does not wait for those of its own context.
  struct shared {
    explicit shared(Stream given) : io(std::move(given)) {}
    shared(const shared&) = delete;
    shared& operator=(const shared&) = delete;
    ~shared() {
      if (released >= 0) ::close(released);
    }

    std::exception_ptr failure(std::string_view action, const std::error_code& code) const {
      if (!code) return nullptr;
      const std::string operation = std::string(action) + ' ' + peer.text();
      return std::make_exception_ptr(exception(is_errno(code)
                                                   ? error::from_errno(operation, code.value())
                                                   : error(error_kind::io, operation, code.message(), code)));
    }

    Stream io;
    address peer;
    int released = -1;
    std::array<char, std::size_t{16} * 1024> buffer;
  };

  template <class Start>
  on_executor<executor_type, Start> on(Start start) const {
    return {executor_, std::move(start)};
  }

  /// Calls `start` with a handler that takes an `exception_ptr` and the value, if there is one.
  template <class... Value, class Start>
  auto run(Start start) const {
    return asio::async_initiate<const use_xfuture_t&, void(std::exception_ptr, Value...)>(on(std::move(start)),
                                                                                          use_xfuture);
  }

  const executor_type executor_;
  const std::shared_ptr<shared> shared_;
  int socket_ = -1;
  stream closing_;
  bool aborted_ = false;
};

}  // namespace detail

/// A stream on this thread's loop that takes over one of Asio's: a TCP or Unix socket, an `ssl::stream`, a serial port
/// or a descriptor. It must be open, with no operation pending. Throws as the other `make_stream` does.
///
/// The object is used only on its own executor, which must be a strand if several threads run its context. That
/// context must run until the stream has closed, unless the loop lives on it.
///
/// Asio's TLS has no half-close: `shutdown_write()` sends close_notify and waits for the peer's, so call it last. A
/// serial port or a descriptor has none either, and its peer sees the end when the stream closes.
template <detail::asio_stream Stream>
stream make_stream(Stream io, const stream_options& options = {}) {
  if (!io.lowest_layer().is_open()) throw exception(error_kind::argument, "make a stream", "Asio's object is not open");
  return make_stream(std::make_unique<detail::asio_transport<Stream>>(std::move(io)), options);
}

}  // namespace xf::net
