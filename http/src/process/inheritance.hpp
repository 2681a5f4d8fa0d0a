#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <xfuture/net/address.hpp>

#include "core/internal/descriptor.hpp"

// The sockets that a process gets from systemd or from its predecessor, and leaves to its successor. Any thread.
namespace xf::http::detail {

using xf::detail::descriptor;

inline constexpr std::string_view activation_prefix = "systemd:";

/// A listening socket, and the address that it was asked for, whose port may be 0.
struct handed_socket {
  descriptor socket;
  std::string address;
};

/// Throws if the process has no descriptor left.
descriptor duplicate(int original);
/// The absolute path of a Unix socket that has a file, or else nothing.
std::string socket_file_of(const net::address& bound);

/// Copies of the sockets that systemd passed under that name, or of the one at that position from 0.
/// Throws a `not_found` error that says what was passed instead.
std::vector<descriptor> activated_sockets(std::string_view name);

/// The predecessor's next socket for that address, if it had one.
descriptor take_inherited(const net::address& wanted);
/// Copies of those that have not been taken.
std::vector<descriptor> untaken_sockets();

/// Whether a predecessor still serves, and will go on if this process fails.
bool is_on_trial() noexcept;
/// Tells it that this process serves now, and drops the sockets that were not taken. False if none has heard that.
bool relieve_predecessor();

/// What a successor is started with.
struct bequest {
  std::vector<descriptor> descriptors;
  std::vector<std::string> environment;
};

/// The successor writes a line with its id to `channel` when it is ready.
bequest bequeath(descriptor channel, std::vector<handed_socket> sockets);

}  // namespace xf::http::detail
