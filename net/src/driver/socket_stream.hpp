#pragma once

#include <memory>

#include "net/internal/socket.hpp"

namespace xf::net::detail {

/// What the drivers share: the socket, and the system calls that never wait.
class socket_stream : public stream_core {
 public:
  address local() const override;
  std::uint32_t bytes_in_flight() const noexcept override;
  bool carries_files() const noexcept override { return true; }

 protected:
  static constexpr std::size_t most_pieces_in_a_write = 16;

  socket_stream(loop_core& owner, connected_socket connection, const stream_limits& limits) noexcept
      : stream_core(owner, std::move(connection.peer), limits), socket_(std::move(connection.socket)) {}

  int socket() const noexcept { return socket_.get(); }

  /// Reads once, and reports what came of it, in one piece with what has come `earlier`.
  void read_now(std::string_view earlier = {}) noexcept;
  /// Reports the end of the input, for zero, or a negated `errno` value.
  void reading_stopped(int result) noexcept;
  /// Reports how many bytes went out, or a negated `errno` value.
  void wrote(std::ptrdiff_t result) noexcept;
  /// Sends some of the first piece of the output, and reports what came of it. Returns whether to wait for room.
  bool send_file_now(const file_range& range) noexcept;
  /// Looks at why a socket that is not being read has signalled an error or a hang-up.
  void check_broken() noexcept;
  /// Makes the coming close a reset. One that already lingers only stops waiting.
  void prepare_reset() noexcept;
  /// Closes the socket, now or once the peer has the bytes that the system has yet to send.
  void close_socket() noexcept;

 private:
  struct linger_timer : xf::detail::coarse_timer {
    explicit linger_timer(socket_stream& owner) noexcept
        : coarse_timer([](coarse_timer& self) noexcept { static_cast<linger_timer&>(self).stream.check_lingering(); }),
          stream(owner) {}

    socket_stream& stream;
    clock::duration pause = std::chrono::milliseconds(5);
  };

  /// Returns false if there is no need to wait, or no memory.
  bool start_lingering() noexcept;
  void check_lingering() noexcept;
  void finish_writing() noexcept override;
  bool reaches_outside() const noexcept override { return !is_idle(); }

  std::unique_ptr<linger_timer> linger_timer_;
  descriptor socket_;
  bool comes_in_bulk_ : 1 = false;  // since one read was large
  bool resets_ : 1 = false;
};

stream open_reactor_stream(loop_core& owner, connected_socket connection, const stream_limits& limits);
stream open_uring_stream(loop_core& owner, connected_socket connection, const stream_limits& limits);

}  // namespace xf::net::detail
