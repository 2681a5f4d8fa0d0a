#pragma once

#include <chrono>
#include <cstdint>

#include <xfuture/core/clock.hpp>
#include <xfuture/core/future.hpp>

// What concerns all the servers of a process. `http::serve` calls both functions itself.
namespace xf::http {

enum class process_state : std::uint8_t { ready, reloading, stopping };

/// Tells whoever waits for this process: the one that started it for an `upgrade`, or else systemd, if `NOTIFY_SOCKET`
/// is set. Say `ready` once all servers have started, and after each reload. The first time, that closes the sockets
/// which were handed over and which no server took. It says nothing during an upgrade, after one, or after
/// `stopping`. Any thread. It never waits, and logs a failure.
void announce(process_state state) noexcept;

/// Starts the program's file again, with the same arguments, and hands it the sockets that this process's servers have
/// bound or got from systemd. A server there takes them by their addresses. Once that process has announced `ready`,
/// this resolves with its id, and the servers here stop accepting, drain and end. No connection is refused meanwhile.
///
/// If the new process ends first, is not ready within `limit`, or the call is cancelled, that process is killed and the
/// servers here go on. Fails with `state` if no server runs, or if there is or has been another upgrade. Any thread.
xfuture<int> upgrade(clock::duration limit = std::chrono::minutes(1));

}  // namespace xf::http
