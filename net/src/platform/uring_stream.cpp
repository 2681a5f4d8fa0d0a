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
constexpr int receives_in_a_streak = 4;
// From Linux 6.17 a multishot receive can be told to end after so many bytes. Before that it may bring megabytes
// before it is stopped, which would make nonsense of a small buffer.
constexpr std::uint32_t largest_burst = 32 * 1024;
constexpr std::size_t largest_strict_buffer = std::size_t{64} * 1024;
constinit thread_local bool kernel_limits_bursts = true;
constexpr unsigned end_events = POLLRDHUP | POLLHUP | POLLERR;

// It comes before `uring_client` among the bases, where it fills the padding at the end of `socket_stream`.
class ring_progress {
 protected:
  enum class pace : std::uint8_t { on_trial, multishot, single };

  std::uint8_t in_ring_ = 0;  // a bit for each request
  std::uint8_t streak_ = 0;
  pace pace_ : 2 = pace::on_trial;
  bool was_emptied_ : 1 = false;  // by the last receive
  bool asked_for_limit_ : 1 = false;
  bool waits_for_room_ : 1 = false;
  bool error_signalled_ : 1 = false;
  bool receive_has_ended_ : 1 = false;  // and is still being reported
};

// One receive is in the ring, and fills one of the loop's buffers. For a peer that keeps sending small pieces it is a
// multishot one, which stays. A poll watches for the end whenever no single receive would report that.
// At most one send is under way.
class uring_stream final : public socket_stream, private ring_progress, private xf::detail::uring_client {
 public:
  uring_stream(loop_core& owner, connected_socket connection, const stream_limits& limits) noexcept
      : socket_stream(owner, std::move(connection), limits) {}

 private:
  enum request : std::uint8_t { receiving, sending, awaiting_room, awaiting_end };

  // The ring owns it until it has completed.
  struct gathered_write final : xf::detail::uring_client, xf::detail::pooled {
    explicit gathered_write(uring_stream& sender) noexcept : stream(sender) {
      message.msg_iov = pieces.data();
      message.msg_iovlen = stream.output().gather(pieces);
    }
    void on_completion(unsigned tag, int result, unsigned flags) noexcept override {
      const std::unique_ptr<gathered_write> ended(this);
      stream.on_completion(tag, result, flags);
    }

    uring_stream& stream;
    std::array<iovec, most_pieces_in_a_write> pieces;
    msghdr message{};
  };

  uring_poller& ring() const noexcept { return static_cast<uring_poller&>(loop().poller()); }

  bool in_ring(request kind) const noexcept { return (in_ring_ & (1U << kind)) != 0; }

  template <class Prepare>
  void start(request kind, Prepare prepare) noexcept {
    in_ring_ |= 1U << kind;
    ring().request(*this, kind, prepare);
  }

  void update_reading() noexcept override {
    if (reading() && !in_ring(receiving)) start_receiving();
    if (!reading() && in_ring(receiving)) ring().cancel(*this, receiving);
    if (!reading() && !closed_locally()) start_polling(awaiting_end, end_events);
  }

  // Once the peer has finished sending, io_uring ends every single poll at once. A multishot one reports only changes.
  void start_polling(request kind, unsigned events) noexcept {
    if (in_ring(kind)) return;
    start(kind, [&](io_uring_sqe* entry) { io_uring_prep_poll_multishot(entry, socket(), events); });
  }

  void start_receiving() noexcept {
    const bool is_multishot = pace_ == pace::multishot;
    asked_for_limit_ = is_multishot && kernel_limits_bursts;
    const std::size_t most = reads_little() && !is_multishot ? little_read : 0;  // zero for a whole buffer
    start(receiving, [&](io_uring_sqe* entry) {
      (is_multishot ? io_uring_prep_recv_multishot : io_uring_prep_recv)(entry, socket(), nullptr, most, 0);
      entry->flags |= IOSQE_BUFFER_SELECT;
      entry->buf_group = uring_poller::buffer_group;
      if (asked_for_limit_) entry->file_index = largest_burst;  // newer headers call it optlen
      if (was_emptied_) entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
    });
    if (is_multishot) start_polling(awaiting_end, end_events);
  }

  void write_some() noexcept override {
    if (in_ring(sending) || waits_for_room_) return;
    if (const file_range* range = output().front_file()) return send_file(*range);
    const std::string_view first = output().front().substr(0, largest_write);
    if (first.size() != output().size() && start_gathered_write()) return;
    start(sending,
          [&](io_uring_sqe* entry) { io_uring_prep_send(entry, socket(), first.data(), first.size(), send_flags); });
  }

  // The ring has no sendfile, and its splice takes a pipe and a kernel thread.
  void send_file(const file_range& range) noexcept {
    if (!send_file_now(range)) return;
    waits_for_room_ = true;
    start_polling(awaiting_room, POLLOUT);
  }

  bool start_gathered_write() noexcept {
    try {
      auto* const write = new gathered_write(*this);
      in_ring_ |= 1U << sending;
      ring().request(*write, sending,
                     [&](io_uring_sqe* entry) { io_uring_prep_sendmsg(entry, socket(), &write->message, send_flags); });
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  // A request counts as under way until its result has been reported, so the socket outlives the report.
  void on_completion(unsigned tag, int result, unsigned flags) noexcept override {
    const auto kind = static_cast<request>(tag);
    receive_has_ended_ = kind == receiving && (flags & IORING_CQE_F_MORE) == 0;
    if (!releasing()) report(kind, result, flags);
    receive_has_ended_ = false;
    if ((flags & IORING_CQE_F_MORE) == 0) {
      in_ring_ &= static_cast<std::uint8_t>(~(1U << kind));
      if (releasing()) return close_when_idle();
      renew(kind);
    }
    if (error_signalled_ && !in_ring(sending) && !releasing()) {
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
    const bool is_multishot = (flags & IORING_CQE_F_MORE) != 0;
    was_emptied_ = result > 0 && (flags & IORING_CQE_F_SOCK_NONEMPTY) == 0;
    if (result > 0) {
      const std::string_view data = ring().received(result, flags);
      const bool reads_on = !was_emptied_ && pace_ != pace::multishot && !is_multishot && reading() && !reads_little();
      reads_on ? read_now(data) : receive(data);
      if (!releasing()) choose_pace(is_multishot);
    } else if (result == -ENOBUFS) {
      // More sockets are ready than the ring has buffers. Asking it again would have most of them fail again.
      if (reading() && has_input_room()) read_now();
    } else if (result == -EINVAL && asked_for_limit_) {
      kernel_limits_bursts = false;
      if (pace_ == pace::multishot) pace_ = pace::on_trial;
    } else if (result != -ECANCELED) {
      reading_stopped(result);
    }
  }

  // A multishot receive empties the socket in small pieces before it can be stopped. After a long burst, or once the
  // peer has outrun the reader, single ones take its place for good, each with a large read behind it if more waits.
  void choose_pace(bool is_multishot) noexcept {
    if (pace_ == pace::single) return;
    const bool speaks_for_change = was_emptied_ == (pace_ == pace::on_trial);
    streak_ = speaks_for_change ? streak_ + 1 : 0;
    if (!has_input_room() || (!kernel_limits_bursts && limits().read_buffer <= largest_strict_buffer) ||
        (streak_ == receives_in_a_streak && pace_ == pace::multishot)) {
      pace_ = pace::single;
      if (is_multishot) ring().cancel(*this, receiving);
    } else if (streak_ == receives_in_a_streak) {
      pace_ = pace::multishot;
      streak_ = 0;
    }
  }

  // A multishot receive rests once it has emptied the socket, and so can miss an end that came with the last bytes.
  void report_end(int events) noexcept {
    if ((events & POLLERR) != 0) error_signalled_ = true;
    if (pace_ == pace::multishot && in_ring(receiving)) ring().cancel(*this, receiving);
    pace_ = pace::single;
  }

  // The kernel may end a multishot request at any time, as it does when the completion queue is full.
  void renew(request ended) noexcept {
    if (ended == receiving && reading() && !input_finished()) {
      if (has_input_room()) {
        start_receiving();
      } else {
        note_reading_paused();
        start_polling(awaiting_end, end_events);
      }
    }
    if (ended == awaiting_end) start_polling(awaiting_end, end_events);
    if (waits_for_room_) start_polling(awaiting_room, POLLOUT);
  }

  void release_transport(close_mode how) noexcept override {
    if (how == close_mode::reset) prepare_reset();
    // A send never waits, and so needs no cancelling.
    for (const request kind : {receiving, awaiting_room, awaiting_end}) {
      if (in_ring(kind) && (kind != receiving || !receive_has_ended_)) ring().cancel(*this, kind);
    }
    close_when_idle();
  }

  void close_when_idle() noexcept {
    if (in_ring_ == 0) close_socket();
  }
};

}  // namespace

stream open_uring_stream(loop_core& owner, connected_socket connection, const stream_limits& limits) {
  return adopt_stream(new uring_stream(owner, std::move(connection), limits));
}

}  // namespace xf::net::detail
