#pragma once

#include <cstddef>

#include <xfuture/net/stream.hpp>

// What <xfuture/net/asio.hpp> asks the library about a socket that Asio owns.
namespace xf::net::detail {

/// The default address if the socket is not connected.
address peer_of_socket(int socket);
address local_end_of_socket(int socket);
std::size_t bytes_in_flight_on(int socket) noexcept;

/// Takes over a connected socket, on this thread's loop, and closes it even if this throws.
stream adopt_socket(int socket);

}  // namespace xf::net::detail
