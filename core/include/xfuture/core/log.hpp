#pragma once

#include <cstdint>
#include <string_view>

#include <xfuture/core/function.hpp>

namespace xf {

enum class log_level : std::uint8_t { info, warning, error };

/// Receives one line at a time, on whichever thread logged it, and never two at once. Control characters in the
/// line are already escaped. If it throws, the line goes to standard error.
using log_sink = unique_function<void(log_level level, std::string_view line)>;

/// Replaces the process's log sink and returns the one before it. An empty sink means standard error, which holds up
/// no loop when it is slow or blocked: its lines then wait in memory. Any thread.
log_sink set_log_sink(log_sink sink);

/// Sends "`subject`: `detail`" to the log sink, cut off after 2 KiB. Any thread, also when memory has run out.
void log(log_level level, std::string_view subject, std::string_view detail = {}) noexcept;

/// A sink that writes "`program`: line" to standard error, in the way of the empty one. Link xfuture::core for it.
log_sink standard_error_sink(std::string_view program);

/// Blocks until the lines that wait for standard error and for the access logs are written. It gives up those whose
/// destination has taken nothing for 5 s. An ordinary exit does this by itself, but `abort`, `_exit` and `exec` do
/// not. Any thread. Link xfuture::core for it.
void flush_logs() noexcept;

namespace detail {
/// Replaces the way in which the empty sink writes a whole line, which is stdio in a program that has no loop.
void set_standard_error_writer(void (*write)(std::string_view line) noexcept) noexcept;
}  // namespace detail

}  // namespace xf
