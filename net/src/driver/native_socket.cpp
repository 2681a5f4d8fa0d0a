#include <xfuture/net/detail/native_socket.hpp>

#include "net/internal/platform.hpp"
#include "net/internal/socket.hpp"

namespace xf::net::detail {

address peer_of_socket(int socket) {
  native_address peer;
  return ::getpeername(socket, peer.data(), &peer.size()) == 0 ? peer.to_address() : address();
}

address local_end_of_socket(int socket) { return native_address::local_end_of(socket); }

std::size_t bytes_in_flight_on(int socket) noexcept { return platform::unacknowledged_bytes(socket); }

stream adopt_socket(int socket) {
  descriptor owned(socket);
  return open_stream(loop_core::current("adopt a socket"), {std::move(owned), {}}, stream_limits(stream_options()));
}

}  // namespace xf::net::detail
