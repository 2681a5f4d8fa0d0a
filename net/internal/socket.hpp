#pragma once

#include <string_view>

#include "core/internal/descriptor.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::net::detail {

using xf::detail::descriptor;

/// A connected, non-blocking socket that no loop has yet, so any thread may take it.
struct connected_socket {
  descriptor socket;
  address peer;
};

/// Makes a stream of it, with the driver of `owner`, which is this thread's loop.
stream open_stream(loop_core& owner, connected_socket connection, const stream_limits& limits);

/// A non-blocking stream socket that sends without delay. Throws an error that names `action` and `where`.
descriptor open_socket(std::string_view action, const address& where);
/// Has no effect on a Unix socket.
void send_without_delay(int socket) noexcept;
/// Takes the socket's pending `errno` value, which is zero if there is none.
int take_socket_error(int socket) noexcept;

}  // namespace xf::net::detail
