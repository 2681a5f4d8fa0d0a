#include "net/internal/native_address.hpp"
#include "net/src/testing/memory_socket.hpp"

namespace xf::net::detail {
namespace {

class memory_stream final : public stream_core {
 public:
  memory_stream(loop_core& owner, std::unique_ptr<memory_socket> socket, const stream_limits& limits) noexcept
      : stream_core(owner, socket->peer(), limits), socket_(std::move(socket)) {
    socket_->set_alarm(&alarm_);
  }

  address local() const override {
    if (!socket_) error_at("find the local end of", peer(), error_kind::closed, "the connection is gone").raise();
    return socket_->local();
  }
  std::uint32_t backlog_below() const noexcept override {
    return socket_ ? static_cast<std::uint32_t>(socket_->unread_by_peer()) : 0;
  }

 private:
  struct alarm final : xf::detail::work, xf::detail::timer {
    explicit alarm(memory_stream& owner) noexcept
        : work([](work& self) noexcept { static_cast<alarm&>(self).stream.look(); }), stream(owner) {}
    void on_time() noexcept override {
      stream.rests_ = false;
      stream.look_soon();
    }

    memory_stream& stream;
  };

  void look_soon() noexcept { loop().schedule(alarm_); }

  void look() noexcept {
    if (!output().empty()) flush_soon();
    if (rests_) return;
    const int reset = socket_->reset_error();
    if (reading() && !input_finished()) {
      if (const bytes piece = socket_->read(); !piece.empty()) {
        receive(piece.view());
        rests_ = true;
        return look_at(loop().now());
      }
      if (socket_->peer_finished()) {
        peer_finished();
      } else if (reset != 0) {
        fail(error_at("receive from", peer(), reset));
      }
    }
    if (reset != 0 && !failure()) writing_failed(error_at("send to", peer(), reset));
    if (!releasing()) look_at(socket_->next_arrival());
  }

  void look_at(clock::time_point next) noexcept {
    if (next == clock::never || releasing()) return alarm_.disarm();
    try {
      alarm_.arm(next);
    } catch (...) {
      fail(xf::detail::current_error());
    }
  }

  void update_reading() noexcept override { look_soon(); }

  void write_some() noexcept override {
    if (const int reset = socket_->reset_error(); reset != 0) return writing_failed(error_at("send to", peer(), reset));
    try {
      if (const std::size_t count = socket_->write(output().front()); count != 0) sent(count);
    } catch (...) {
      fail(xf::detail::current_error());
    }
  }

  void finish_writing() noexcept override {
    socket_->finish_writing();
    writing_finished();
  }

  void release_transport(parting how) noexcept override {
    socket_->set_alarm(nullptr);
    alarm_.unlink();
    alarm_.disarm();
    if (how == parting::reset) socket_->abort();
    socket_.reset();
    transport_released();
  }

  std::unique_ptr<memory_socket> socket_;
  alarm alarm_{*this};
  bool rests_ = false;  // until the next turn, so that a reader sees each piece by itself
};

}  // namespace

stream open_memory_stream(loop_core& owner, std::unique_ptr<memory_socket> socket, const stream_limits& limits) {
  return adopt_stream(new memory_stream(owner, std::move(socket), limits));
}

}  // namespace xf::net::detail
