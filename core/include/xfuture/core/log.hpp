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
void log_at(log_level level, std::string_view message, std::span<const log_field> fields = {}) noexcept;

inline void log_debug(std::string_view message, std::initializer_list<log_field> fields = {}) noexcept {
  log_at(log_level::debug, message, fields);
}
inline void log_info(std::string_view message, std::initializer_list<log_field> fields = {}) noexcept {
  log_at(log_level::info, message, fields);
}
inline void log_warning(std::string_view message, std::initializer_list<log_field> fields = {}) noexcept {
  log_at(log_level::warning, message, fields);
}
inline void log_error(std::string_view message, std::initializer_list<log_field> fields = {}) noexcept {
  log_at(log_level::error, message, fields);
}

/// Writes the message "`subject`: `detail`" in the same way, but then waits a moment for standard error to take it, so
/// that it is out if the program aborts next. Any thread, also when memory has run out.
void log(log_level level, std::string_view subject, std::string_view detail = {}) noexcept;

/// Receives one line at a time, on whichever thread logged it, and never two at once. Control characters in the
/// line are already escaped. If it throws, the line goes to standard error.
using log_sink = unique_function<void(log_level level, std::string_view line)>;

/// Replaces the process's log sink and returns the one before it. An empty sink means standard error, which holds up
/// no loop when it is slow or blocked: its lines then wait in memory. Any thread.
log_sink set_log_sink(log_sink sink);

/// A sink that writes "`program`: line" to standard error, in the way of the empty one. A line of JSON gets no prefix.
/// Link xfuture::core for it.
log_sink standard_error_sink(std::string_view program);

/// Blocks until the lines that wait for standard error and for the access logs are written. It gives up those whose
/// destination has taken nothing for 5 s. An ordinary exit does this by itself, but `abort`, `_exit` and `exec` do
/// not. Any thread. Link xfuture::core for it.
void flush_logs() noexcept;

namespace detail {

/// How whole lines reach standard error, which is through stdio in a program that has no loop.
struct standard_error_writer {
  void (*write)(log_level level, std::string_view line) noexcept;
  void (*wait_briefly)() noexcept;
};

/// `writer` must last for ever.
void set_standard_error_writer(const standard_error_writer& writer) noexcept;
/// As `log`, but it never waits. For lines that a peer can cause at will.
void log_without_waiting(log_level level, std::string_view subject, std::string_view detail) noexcept;
/// The format of the line that the sink is being given.
log_format format_for_sink() noexcept;
/// A whole line for standard error, which belongs to no request, for the log's reports about itself.
std::string own_error_line(std::string_view message);

}  // namespace detail
}  // namespace xf
