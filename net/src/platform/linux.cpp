#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <ctime>

#include "net/internal/platform.hpp"

namespace xf::net::detail::platform {

xf::detail::descriptor open_socket(int family, int type, int protocol) noexcept {
  return xf::detail::descriptor(::socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol));
}

std::pair<xf::detail::descriptor, xf::detail::descriptor> open_socket_pair() noexcept {
  int ends[] = {-1, -1};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) return {};
  return {xf::detail::descriptor(ends[0]), xf::detail::descriptor(ends[1])};
}

xf::detail::descriptor accept(int listening, native_address& peer) noexcept {
  return xf::detail::descriptor(::accept4(listening, peer.data(), &peer.size(), SOCK_NONBLOCK | SOCK_CLOEXEC));
}

// It has no MSG_NOSIGNAL, and may raise SIGPIPE even when it has sent something.
ssize_t send_file(int socket, const file_range& range) noexcept {
  ssize_t result = 0;
  without_sigpipe([socket, &range, &result] {
    auto offset = static_cast<off_t>(range.offset);
    const ssize_t count = ::sendfile(socket, range.file->get(), &offset, range.size);
    result = count >= 0 ? count : -errno;
    return result != static_cast<ssize_t>(range.size) && result != -EAGAIN;
  });
  return result;
}

// MSG_TRUNC has TCP drop the bytes without copying them.
ssize_t discard_input(int socket) noexcept {
  std::array<char, std::size_t{64} * 1024> unused;
  return ::recv(socket, unused.data(), unused.size(), MSG_DONTWAIT | MSG_TRUNC);
}

std::uint32_t unacknowledged_bytes(int socket) noexcept {
  int count = 0;
  ::ioctl(socket, SIOCOUTQ, &count);
  return static_cast<std::uint32_t>(count);
}

bool has_unsent_bytes(int socket) noexcept {
  int count = 0;
  return ::ioctl(socket, SIOCOUTQNSD, &count) == 0 && count != 0;
}

void without_sigpipe(const unique_function<bool()>& write) noexcept {
  sigset_t broken_pipe;
  sigset_t earlier;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &earlier);
  const timespec no_wait{};
  if (write()) sigtimedwait(&broken_pipe, nullptr, &no_wait);
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

}  // namespace xf::net::detail::platform
