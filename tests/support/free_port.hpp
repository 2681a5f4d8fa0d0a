#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace xf::test {

/// For a peer that does not take port 0. The port stays bound until the process ends, so the kernel gives it to no
/// other socket meanwhile. A server that sets `SO_REUSEADDR` can still listen there.
inline std::uint16_t free_port() {
  const int held = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int on = 1;
  sockaddr_in place{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(place);
  auto* const address = reinterpret_cast<sockaddr*>(&place);
  if (held < 0 || ::setsockopt(held, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      ::bind(held, address, size) != 0 || ::getsockname(held, address, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "reserve a port");
  }
  return ntohs(place.sin_port);
}

}  // namespace xf::test
