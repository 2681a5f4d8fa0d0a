#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include <xfuture/core/function.hpp>
#include <xfuture/core/log_field.hpp>

namespace xf {

enum class log_level : std::int8_t { debug = -1, info, warning, error };

enum class log_format : std::uint8_t {
  text,  ///< for people to read
  json,  ///< one object on each line
};

struct log_options {
  log_level level = log_level::info;  ///< lines below it are left out
  log_format format = log_format::text;
};

/// For the whole process, from the next line on. Returns those from before. Any thread, at any time.
log_options set_log_options(const log_options& options) noexcept;
/// Whether a line of that level would be written, for one whose fields take work to make. Any thread.
bool log_enabled(log_level level) noexcept;

/// Writes one line of at most 2 KiB: the message, the fields, and the id and the trace of the request that the calling
/// code works for. Whatever bytes those hold, they stay text. It allocates nothing for the line, and never waits for
/// standard error. Any thread.
/// A longer line is cut and gets the field `truncated`, but it keeps the id and the trace, and JSON stays valid. A
/// field with a name that the log uses itself, such as `level`, gets an underscore in front.
/// Standard error gets an error at once, and other lines within about 20 ms. A program that has never started a loop
/// writes them directly.
void log_at(log_level level, std::string_view message, std::span<const log_field> fields) noexcept;

/// The same at one level, with fields that are written out in the call.
void log_debug(std::string_view message, std::initializer_list<log_field> fields = {}) noexcept;
void log_info(std::string_view message, std::initializer_list<log_field> fields = {}) noexcept;
void log_warning(std::string_view message, std::initializer_list<log_field> fields = {}) noexcept;
void log_error(std::string_view message, std::initializer_list<log_field> fields = {}) noexcept;

/// Writes the message "`subject`: `detail`" in the same way, but then waits a moment for standard error to take it, so
/// that it is out if the program aborts next. Any thread, also when memory has run out.
/// It waits 10 ms to find that a pipe is full, and 250 ms to find that a disk hangs. It then waits no more until
/// standard error has caught up.
void log(log_level level, std::string_view subject, std::string_view detail = {}) noexcept;

/// Receives one line at a time, on whichever thread logged it, and never two at once. Control characters in the
/// line are already escaped. If it throws, the line goes to standard error.
/// It runs in the code that logs, often on a loop, so it should not block.
using log_sink = unique_function<void(log_level level, std::string_view line)>;

/// Replaces the process's log sink and returns the one before it. An empty sink means standard error, which holds up
/// no loop when it is slow or blocked: its lines then wait in memory. Any thread.
/// Up to 8 MiB of lines wait, or 1 MiB once standard error has taken nothing for 5 s, and further ones are lost. A
/// write that fails, as to a full disk or a closed pipe, loses the lines that were queued, and the next line tries
/// again. Standard error is told of its losses once it takes lines again. The first loss of an access log is logged at
/// once, and the rest at most every 10 s and when the loss is over.
log_sink set_log_sink(log_sink sink);

/// A sink that writes "`program`: line" to standard error, in the way of the empty one. A line of JSON gets no prefix.
/// Link xfuture::core for it.
log_sink standard_error_sink(std::string_view program);

/// Blocks until the lines that wait for standard error and for the access logs are written. It gives up those whose
/// destination has taken nothing for 5 s. An ordinary exit does this by itself, but `abort`, `_exit` and `exec` do
/// not. Any thread. Link xfuture::core for it.
/// `http::serve` waits in the same way before it returns, unless a second signal has come. Call this before `_exit` or
/// `exec`, or before a program reads its own access log.
void flush_logs() noexcept;

namespace detail {

/// As `log`, but it never waits. For lines that a peer can cause at will.
void log_without_waiting(log_level level, std::string_view subject, std::string_view detail) noexcept;
}  // namespace detail
}  // namespace xf
