#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>
#include <new>

#include "core/internal/platform/uring_poller.hpp"
#include "net/src/driver/socket_stream.hpp"

namespace xf::net::detail {
namespace {

using xf::detail::uring_poller;

// A send that waits in the ring takes a kernel thread if the peer has finished sending, so a poll waits instead.
constexpr int send_flags = MSG_NOSIGNAL | MSG_DONTWAIT;
constexpr unsigned buffers_in_a_long_burst = 4;
constexpr unsigned end_events = POLLRDHUP | POLLHUP | POLLERR;

// One receive stays in the ring and fills the loop's buffers as bytes come, and one poll watches for the end.
// At most one send is under way.
class uring_stream final : public socket_stream, private xf::detail::uring_client {
 public:
  uring_stream(loop_core& owner, connected_socket connection, const stream_limits& limits) noexcept
      : socket_stream(owner, std::move(connection), limits) {}

 private:
  enum request : std::uint8_t { receiving, sending, awaiting_room, awaiting_end, request_count };

  struct gathered_write : xf::detail::pooled {
    std::array<iovec, most_pieces_in_a_write> pieces;
    msghdr message{};
  };

  uring_poller& ring() const noexcept { return static_cast<uring_poller&>(loop().poller()); }

  template <class Prepare>
  void start(request kind, Prepare prepare) noexcept {
    in_ring_[kind] = true;
    ring().request(*this, kind, prepare);
  }

  void update_reading() noexcept override {
    if (reading() && !in_ring_[receiving]) start_receiving();
    if (!reading() && in_ring_[receiving]) ring().cancel(*this, receiving);
    start_polling(awaiting_end, end_events);
  }

  // Once the peer has finished sending, io_uring ends every single poll at once. A multishot one reports only changes.
  void start_polling(request kind, unsigned events) noexcept {
    if (in_ring_[kind]) return;
    start(kind, [&](io_uring_sqe* entry) { io_uring_prep_poll_multishot(entry, socket(), events); });
  }

  void start_receiving() noexcept {
    const bool is_multishot = !end_is_near_ && !avoids_multishot_;
    start(receiving, [&](io_uring_sqe* entry) {
      (is_multishot ? io_uring_prep_recv_multishot : io_uring_prep_recv)(entry, socket(), nullptr, 0, 0);
      entry->flags |= IOSQE_BUFFER_SELECT;
      entry->buf_group = uring_poller::buffer_group;
    });
  }

  void write_some() noexcept override {
    if (in_ring_[sending] || waits_for_room_) return;
    if (const file_range* range = output().front_file()) return send_file(*range);
    const std::string_view first = output().front();
    if (first.size() != output().size() && prepare_gathered_write()) {
      start(sending,
            [&](io_uring_sqe* entry) { io_uring_prep_sendmsg(entry, socket(), &write_->message, send_flags); });
    } else {
      start(sending,
            [&](io_uring_sqe* entry) { io_uring_prep_send(entry, socket(), first.data(), first.size(), send_flags); });
    }
  }

  // The ring has no sendfile, and its splice takes a pipe and a kernel thread.
  void send_file(const file_range& range) noexcept {
    if (!send_file_now(range)) return;
    waits_for_room_ = true;
    start_polling(awaiting_room, POLLOUT);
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
    const auto kind = static_cast<request>(tag);
    if (!releasing()) report(kind, result, flags);
    if ((flags & IORING_CQE_F_MORE) == 0) {
      in_ring_[kind] = false;
      if (kind == sending) write_.reset();
      if (releasing()) return close_when_idle();
      renew(kind);
    }
    if (error_signalled_ && !in_ring_[sending] && !releasing()) {
      error_signalled_ = false;
      check_broken();
    }
  }

  void report(request kind, int result, unsigned flags) noexcept {
    if (kind == receiving) {
      report_received(result, flags);
    } else if (kind == sending) {
      waits_for_room_ = result == -EAGAIN || result == -EINTR;
      if (!waits_for_room_) wrote(result);
    } else if (kind == awaiting_end) {
      if (result > 0) report_end(result);
    } else if (waits_for_room_ && result > 0 && (result & (POLLOUT | POLLERR | POLLHUP)) != 0) {
      waits_for_room_ = false;
      ring().cancel(*this, awaiting_room);
      flush_soon();
    }
  }

  void report_received(int result, unsigned flags) noexcept {
    if (result > 0) {
      receive(ring().received(result, flags));
      if (!releasing()) pace_receiving(flags);
    } else if (result == -ENOBUFS) {
      // More sockets are ready than the ring has buffers. Asking it again would have most of them fail again.
      if (reading() && has_input_room()) read_now();
    } else if (result != -ECANCELED) {
      reading_stopped(result);
    }
  }

  // A multishot receive empties the socket in small pieces before it can be stopped. After a long burst, or once the
  // peer has outrun the reader, single ones take its place, each with a large read behind it if more is waiting.
  void pace_receiving(unsigned flags) noexcept {
    const bool more_waits = (flags & IORING_CQE_F_SOCK_NONEMPTY) != 0;
    const bool is_multishot = (flags & IORING_CQE_F_MORE) != 0;
    if (avoids_multishot_) {
      if (more_waits && !is_multishot && reading() && has_input_room()) read_now();
      return;
    }
    burst_ = more_waits ? static_cast<std::uint8_t>(burst_ + 1) : 0;
    avoids_multishot_ = burst_ == buffers_in_a_long_burst || !has_input_room();
    if (avoids_multishot_ && is_multishot) ring().cancel(*this, receiving);
  }

  // A multishot receive rests once it has emptied the socket, and so can miss an end that came with the last bytes.
  void report_end(int events) noexcept {
    if ((events & POLLERR) != 0) error_signalled_ = true;
    if (!std::exchange(end_is_near_, true) && in_ring_[receiving]) ring().cancel(*this, receiving);
  }

  // The kernel may end a multishot request at any time, as it does when the completion queue is full.
  void renew(request ended) noexcept {
    if (ended == receiving && reading() && !input_finished()) start_receiving();
    if (ended == awaiting_end) start_polling(awaiting_end, end_events);
    if (waits_for_room_) start_polling(awaiting_room, POLLOUT);
  }

  void release_transport(close_mode how) noexcept override {
    if (how == close_mode::reset) prepare_reset();
    for (unsigned kind = 0; kind < request_count; ++kind) {
      if (in_ring_[kind]) ring().cancel(*this, kind);
    }
    close_when_idle();
  }

  void close_when_idle() noexcept {
    if (in_ring_ == decltype(in_ring_){}) close_socket();
  }

  std::unique_ptr<gathered_write> write_;
  std::array<bool, request_count> in_ring_{};
  bool waits_for_room_ = false;
  bool end_is_near_ = false;
  bool avoids_multishot_ = false;
  std::uint8_t burst_ = 0;
  bool error_signalled_ = false;
};

}  // namespace

stream open_uring_stream(loop_core& owner, connected_socket connection, const stream_limits& limits) {
  return adopt_stream(new uring_stream(owner, std::move(connection), limits));
}

}  // namespace xf::net::detail
