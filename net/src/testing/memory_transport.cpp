#include <xfuture/core/from_callback.hpp>
#include <xfuture/net/transport.hpp>

#include "net/internal/native_address.hpp"
#include "net/src/testing/memory_socket.hpp"

namespace xf::net::detail {
namespace {

/// A `memory_socket` behind the public interface of transports.
class memory_transport final : public transport, private xf::detail::work, private xf::detail::timer {
 public:
  explicit memory_transport(std::unique_ptr<memory_socket> socket) noexcept
      : work([](work& self) noexcept { static_cast<memory_transport&>(self).update(); }), socket_(std::move(socket)) {
    socket_->set_observer(this);
  }
  ~memory_transport() override {
    socket_->set_observer(nullptr);
    unlink();
  }

  xfuture<std::optional<bytes>> receive() override { return start(receiving_); }
  xfuture<void> send(bytes data) override {
    unsent_ = std::move(data);
    return start(sending_);
  }
  xfuture<void> wait_for_reset() override { return start(awaiting_reset_); }

  // The end goes out a moment later, so that closing with bytes unread shows as a reset alone, as in TCP.
  xfuture<void> shutdown_write() override {
    must_finish_ = true;
    socket_->notify();
    return resolved();
  }
  void abort() noexcept override { socket_->abort(); }

  address peer() const override { return socket_->peer(); }
  address local() const override { return socket_->local(); }
  std::size_t bytes_in_flight() const noexcept override { return socket_->unread_by_peer(); }

 private:
  template <class T>
  using pending = std::optional<completion<T>>;

  // Only the stream has these futures, so a cancel hook runs on the loop.
  template <class T>
  xfuture<T> start(pending<T>& operation) {
    xfuture<T> future = from_callback<T>([&operation](completion<T> done) {
      operation = std::move(done);
      return [&operation] { take(operation).cancel(); };
    });
    update();
    return future;
  }

  template <class T>
  static completion<T> take(pending<T>& operation) noexcept {
    return *std::exchange(operation, std::nullopt);
  }

  void on_time() noexcept override {
    pauses_ = false;
    socket_->notify();
  }

  void update() noexcept {
    if (std::exchange(must_finish_, false)) socket_->finish_writing();
    const int reset = socket_->reset_error();
    if (sending_) continue_sending(reset);
    if (receiving_ && !pauses_) continue_receiving(reset);
    if (reset != 0 && awaiting_reset_ && !pauses_) take(awaiting_reset_).fail(error_at("send to", peer(), reset));
    update_at(pauses_ ? clock::now() : socket_->next_arrival());
  }

  void continue_receiving(int reset) noexcept {
    if (bytes piece = socket_->read(); !piece.empty()) {
      pauses_ = true;
      take(receiving_).resolve(std::move(piece));
    } else if (socket_->peer_finished()) {
      take(receiving_).resolve(std::nullopt);
    } else if (reset != 0) {
      take(receiving_).fail(error_at("receive from", peer(), reset));
    }
  }

  void continue_sending(int reset) noexcept {
    try {
      if (reset != 0) error_at("send to", peer(), reset).raise();
      unsent_.remove_prefix(socket_->write(unsent_.view()));
      if (unsent_.empty()) take(sending_).resolve();
    } catch (...) {
      take(sending_).fail(xf::detail::current_error());
    }
  }

  void update_at(clock::time_point next) noexcept {
    if (next == clock::never) return disarm();
    try {
      arm(next);
    } catch (...) {
      pauses_ = false;
      if (receiving_) take(receiving_).fail(xf::detail::current_error());
    }
  }

  const std::unique_ptr<memory_socket> socket_;
  pending<std::optional<bytes>> receiving_;
  pending<void> sending_;
  pending<void> awaiting_reset_;
  bytes unsent_;
  bool must_finish_ = false;
  bool pauses_ = false;  // until the next turn, so that a reader sees each piece by itself
};

}  // namespace

stream open_memory_stream(std::unique_ptr<memory_socket> socket, const stream_options& options) {
  return make_stream(std::make_unique<memory_transport>(std::move(socket)), options);
}

}  // namespace xf::net::detail
