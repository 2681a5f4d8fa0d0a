#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <stdexcept>
#include <string>

#include "core/internal/descriptor.hpp"

namespace xf::test {

/// Two connected sockets that never block.
struct socket_pair {
  socket_pair() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw std::runtime_error("no socket pair");
    }
    near = detail::descriptor(ends[0]);
    far = detail::descriptor(ends[1]);
  }

  /// Each moves one byte, and returns whether it could.
  static bool put(const detail::descriptor& end) { return ::write(end.get(), "x", 1) == 1; }
  static bool take(const detail::descriptor& end) {
    char byte = 0;
    return ::recv(end.get(), &byte, 1, 0) == 1;
  }

  detail::descriptor near;
  detail::descriptor far;
};

/// A figure of /proc/self/status, such as "VmRSS".
inline std::size_t process_status_kib(const std::string& name) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name + ':')) return std::stoul(line.substr(name.size() + 1));
  }
  throw std::runtime_error("the process has no " + name);
}

}  // namespace xf::test
