#pragma once

#include <cstdint>
#include <string_view>

#include <xfuture/core/function.hpp>

namespace xf {

enum class log_level : std::uint8_t { info, warning, error };

/// Receives one line at a time, on whichever thread logged it, and never two at once. Control characters in the
/// line are already escaped. If it throws, the line goes to standard error.
using log_sink = unique_function<void(log_level level, std::string_view line)>;

/// Replaces the process's log sink and returns the one before it. An empty sink means standard error. Any thread.
log_sink set_log_sink(log_sink sink);

/// Sends "`subject`: `detail`" to the log sink, cut off after 2 KiB. Any thread. Allocates nothing.
void log(log_level level, std::string_view subject, std::string_view detail = {}) noexcept;

}  // namespace xf
