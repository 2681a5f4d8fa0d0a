#pragma once

#include <sys/socket.h>

#include "core/internal/descriptor.hpp"
#include "net/internal/native_address.hpp"
#include "tests/net/helpers.hpp"

// Blocking sockets that no loop knows of, to play a peer that a stream cannot.
namespace xf::net::test {

using xf::detail::descriptor;

inline descriptor raw_socket(const address& where, int (*attach)(int, const sockaddr*, socklen_t)) {
  detail::native_address native(where);
  descriptor made(::socket(native.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  REQUIRE(attach(made.get(), native.data(), native.size()) == 0);
  return made;
}

inline descriptor raw_client(const listener& server) { return raw_socket(server.local(), ::connect); }

/// Takes as much of `data` as the system does at once, and returns how much.
inline std::size_t raw_send(const descriptor& socket, std::string_view data) {
  const ssize_t count = ::send(socket.get(), data.data(), data.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  REQUIRE(count > 0);
  return static_cast<std::size_t>(count);
}

/// An address to listen on, for a test that is to run over both TCP and a Unix socket.
inline std::string either_family() { return GENERATE(true, false) ? "127.0.0.1:0" : new_abstract_address(); }

}  // namespace xf::net::test
