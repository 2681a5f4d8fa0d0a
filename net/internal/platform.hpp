#pragma once

#include <sys/types.h>

#include <cstdint>
#include <utility>

#include <xfuture/core/function.hpp>

#include "core/internal/descriptor.hpp"
#include "net/internal/native_address.hpp"
#include "net/internal/send_queue.hpp"

// What the module needs beyond POSIX. `src/platform/` has Linux's way to do each.
// A socket that is made here never blocks, and no child program inherits it.
namespace xf::net::detail::platform {

/// Each is empty, with `errno` set, if it fails.
xf::detail::descriptor open_socket(int family, int type, int protocol = 0) noexcept;
std::pair<xf::detail::descriptor, xf::detail::descriptor> open_socket_pair() noexcept;
xf::detail::descriptor accept(int listening, native_address& peer) noexcept;

/// Sends from the front of `range`. Gives a count, or a negated `errno` value.
ssize_t send_file(int socket, const file_range& range) noexcept;
/// Drops some of what a TCP socket has received. It returns and sets `errno` as `recv` does.
ssize_t discard_input(int socket) noexcept;

/// How many of the bytes that a socket has taken the peer has yet to acknowledge.
std::uint32_t unacknowledged_bytes(int socket) noexcept;
/// Whether some of those have not even been sent.
bool has_unsent_bytes(int socket) noexcept;

/// For a write that cannot be given MSG_NOSIGNAL. `write` returns whether it may have raised the signal.
void without_sigpipe(const unique_function<bool()>& write) noexcept;

}  // namespace xf::net::detail::platform
