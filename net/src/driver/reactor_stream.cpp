#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "net/src/driver/socket_stream.hpp"

namespace xf::net::detail {
namespace {

using xf::detail::readiness;

// Waits until the socket is ready, and then makes the system call itself.
class reactor_stream final : public socket_stream, private xf::detail::descriptor_observer {
 public:
  reactor_stream(loop_core& owner, connected_socket connection, const stream_limits& limits) noexcept
      : socket_stream(owner, std::move(connection), limits) {}

  void start_watching() { watch_ = loop().poller().watch(socket(), *this); }

 private:
  void update_reading() noexcept override {
    if (reading() || !closed_locally()) watch_->await(reading() ? readiness::readable : readiness::broken);
  }

  void write_some() noexcept override {
    if (waits_for_room_) return;
    if (const file_range* range = output().front_file()) {
      if (send_file_now(*range)) await_room();
      return;
    }
    std::array<iovec, most_pieces_in_a_write> pieces;
    const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = output().gather(pieces)};
    const ssize_t count = message.msg_iovlen == 1
                              ? ::send(socket(), pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL | MSG_DONTWAIT)
                              : ::sendmsg(socket(), &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count >= 0 || (errno != EAGAIN && errno != EINTR)) return wrote(count >= 0 ? count : -errno);
    await_room();
  }

  void await_room() noexcept {
    waits_for_room_ = true;
    watch_->await(readiness::writable);
  }

  void on_ready(readiness condition) noexcept override {
    if (condition == readiness::writable) {
      waits_for_room_ = false;
      flush_soon();
    } else if (condition == readiness::broken) {
      if (!reading()) check_broken();
    } else if (reading()) {
      read_now();
      if (reading() && !input_finished()) update_reading();
    }
  }

  void release_transport(close_mode how) noexcept override {
    watch_.reset();
    if (how == close_mode::reset) prepare_reset();
    close_socket();
  }

  xf::detail::descriptor_watch::pointer watch_;
  bool waits_for_room_ = false;
};

}  // namespace

stream open_reactor_stream(loop_core& owner, connected_socket connection, const stream_limits& limits) {
  auto* core = new reactor_stream(owner, std::move(connection), limits);
  stream opened = adopt_stream(core);
  core->start_watching();
  return opened;
}

}  // namespace xf::net::detail
