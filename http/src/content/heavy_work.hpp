#pragma once

#include <cstddef>

#include <xfuture/core/function.hpp>
#include <xfuture/core/future.hpp>
#include <xfuture/core/token.hpp>

#include "http/internal/memory_account.hpp"

// Keeps work that a peer asks for, such as compressing or parsing, from holding up other peers. An account tells which
// peer it is for. A cost is the number of bytes that could be compressed in the same time.
namespace xf::http::detail {

/// About a millisecond of work.
inline constexpr std::size_t work_in_a_turn = std::size_t{64} * 1024;

/// Adds to what this thread has done since it last waited for a turn.
void count_work(std::size_t cost) noexcept;
/// Whether more work must call `wait_for_turn` first. Never on a thread that has no loop.
bool is_turn_over() noexcept;
/// Resolves once the loop has polled for I/O. Of one peer's calls, each turn of the loop ends only one.
xfuture<void> wait_for_turn(account_handle account);

using heavy_function = unique_function<void(const token& stop)>;

/// What becomes of work that still stands in line when its client half-closes. Work that runs goes on.
enum class on_half_close : bool { keep, drop };

/// Calls `function` on the blocking pool: for one peer one at a time, and for the process a few, so that the pool has
/// threads left for files. Cancelling takes it out of the line, or requests its token. With no loop, calls it at once.
xfuture<void> run_off_loop(account_handle account, heavy_function function, on_half_close queued = on_half_close::keep);

/// Calls `function` in a turn of the loop if it fits in one, and off the loop otherwise.
xfuture<void> run_heavy(account_handle account, std::size_t cost, heavy_function function);

}  // namespace xf::http::detail
