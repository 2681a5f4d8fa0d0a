#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>
#include <new>

#include "core/internal/uring_poller.hpp"
#include "net/src/driver/socket_stream.hpp"

namespace xf::net::detail {
namespace {

using xf::detail::uring_poller;

// One receive stays in the ring and fills the loop's buffers as bytes come. At most one send is under way.
class uring_stream final : public socket_stream, private xf::detail::uring_client {
 public:
  uring_stream(loop_core& owner, connected_socket connection, const stream_limits& limits) noexcept
      : socket_stream(owner, std::move(connection), limits) {}

 private:
  enum request : std::uint8_t { receiving, sending, watching, request_count };

  struct gathered_write : xf::detail::pooled {
    std::array<iovec, most_pieces_in_a_write> pieces;
    msghdr message{};
  };

  uring_poller& ring() const noexcept { return static_cast<uring_poller&>(loop().poller()); }

  template <class Prepare>
  void start(request kind, Prepare prepare) noexcept {
    under_way_[kind] = true;
    ring().request(*this, kind, prepare);
  }

  void update_reading() noexcept override {
    if (reading()) {
      if (!under_way_[receiving]) start_receiving();
      return;
    }
    if (under_way_[receiving]) ring().cancel(*this, receiving);
    if (under_way_[watching]) return;
    start(watching, [&](io_uring_sqe* entry) { io_uring_prep_poll_add(entry, socket(), POLLERR | POLLHUP); });
  }

  void start_receiving() noexcept {
    start(receiving, [&](io_uring_sqe* entry) {
      io_uring_prep_recv_multishot(entry, socket(), nullptr, 0, 0);
      entry->flags |= IOSQE_BUFFER_SELECT;
      entry->buf_group = uring_poller::buffer_group;
    });
  }

  void write_some() noexcept override {
    if (under_way_[sending]) return;
    const std::string_view first = output().front();
    if (first.size() != output().size() && prepare_gathered_write()) {
      start(sending,
            [&](io_uring_sqe* entry) { io_uring_prep_sendmsg(entry, socket(), &write_->message, MSG_NOSIGNAL); });
    } else {
      start(sending, [&](io_uring_sqe* entry) {
        io_uring_prep_send(entry, socket(), first.data(), first.size(), MSG_NOSIGNAL);
      });
    }
  }

  bool prepare_gathered_write() noexcept {
    try {
      write_ = std::make_unique<gathered_write>();
    } catch (const std::bad_alloc&) {
      return false;
    }
    write_->message.msg_iov = write_->pieces.data();
    write_->message.msg_iovlen = output().gather(write_->pieces);
    return true;
  }

  // A request counts as under way until its result has been reported, so the socket outlives the report.
  void on_completion(unsigned tag, int result, unsigned flags) noexcept override {
    if (!releasing()) report(static_cast<request>(tag), result, flags);
    if ((flags & IORING_CQE_F_MORE) != 0) return;
    under_way_[tag] = false;
    if (tag == sending) write_.reset();
    if (releasing()) {
      close_when_idle();
    } else if (tag == receiving && reading() && !input_finished()) {
      start_receiving();
    }
  }

  void report(request kind, int result, unsigned flags) noexcept {
    if (kind == sending) {
      wrote(result == -EAGAIN || result == -EINTR ? 0 : result);
    } else if (kind == watching) {
      if (!reading() && !under_way_[sending]) check_broken();
    } else if (result > 0) {
      receive(ring().received(result, flags));
    } else if (result == -ENOBUFS) {
      // More sockets are ready than the ring has buffers. Asking it again would have most of them fail again.
      if (reading() && has_input_room()) read_now();
    } else if (result != -ECANCELED) {
      reading_stopped(result);
    }
  }

  void release_transport(parting how) noexcept override {
    if (how == parting::reset) prepare_reset();
    for (unsigned kind = 0; kind < request_count; ++kind) {
      if (under_way_[kind]) ring().cancel(*this, kind);
    }
    close_when_idle();
  }

  void close_when_idle() noexcept {
    if (under_way_ == decltype(under_way_){}) close_socket();
  }

  std::unique_ptr<gathered_write> write_;
  std::array<bool, request_count> under_way_{};
};

}  // namespace

stream open_uring_stream(loop_core& owner, connected_socket connection, const stream_limits& limits) {
  return adopt_stream(new uring_stream(owner, std::move(connection), limits));
}

}  // namespace xf::net::detail
