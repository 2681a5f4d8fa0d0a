#include <xfuture/core/log.hpp>

#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

#include "core/src/future/log_line.hpp"
#include "core/src/future/standard_error.hpp"

namespace xf {
namespace {

using detail::log_entry;
using detail::log_line;

struct sink_slot {
  std::recursive_mutex mutex;  // a sink may itself drop a failed future, which logs
  log_sink sink;
};

// Never destroyed: futures in static storage may still log while the process exits.
sink_slot& slot() noexcept {
  static union immortal {
    immortal() : value() {}
    ~immortal() {}  // NOLINT(modernize-use-equals-default): a defaulted one is deleted
    sink_slot value;
  } kept;
  return kept.value;
}

constexpr detail::standard_error_writer through_stdio = {
    [](log_level /*level*/, std::string_view line) noexcept {
      static_cast<void>(std::fwrite(line.data(), 1, line.size(), stderr));
    },
    []() noexcept {}};

constinit std::atomic<const detail::standard_error_writer*> error_writer{&through_stdio};
constinit std::atomic<log_level> least_level{log_level::info};
constinit std::atomic<log_format> chosen_format{log_format::text};
constinit thread_local log_format format_in_sink = log_format::text;

/// A line as standard error gets it.
class whole_line {
 public:
  whole_line(log_level level, log_format format, const log_line& line) noexcept {
    if (format == log_format::text) {
      put("xfuture ");
      put(log_line::name_of(level));
      put(": ");
    }
    put(line.view());
    put("\n");
  }

  std::string_view view() const noexcept { return {text_.data(), size_}; }

 private:
  void put(std::string_view part) noexcept { size_ += part.copy(text_.data() + size_, part.size()); }

  std::array<char, log_line::longest + sizeof "xfuture warning: \n"> text_;
  std::size_t size_ = 0;
};

bool sink_takes(log_level level, log_format format, const log_line& line) noexcept {
  const std::lock_guard lock(slot().mutex);
  if (!slot().sink) return false;
  format_in_sink = format;
  try {
    slot().sink(level, line.view());
    return true;
  } catch (...) {
    return false;
  }
}

void write_entry(const log_entry& entry) noexcept {
  const log_format format = chosen_format.load(std::memory_order_relaxed);
  const log_line line(entry, format);
  if (sink_takes(entry.level, format, line)) return;
  error_writer.load()->write(entry.level, whole_line(entry.level, format, line).view());
}

}  // namespace

void detail::set_standard_error_writer(const standard_error_writer& writer) noexcept { error_writer = &writer; }

log_format detail::format_for_sink() noexcept { return format_in_sink; }

std::string detail::own_error_line(std::string_view message) {
  const log_format format = chosen_format.load(std::memory_order_relaxed);
  const log_line line({.level = log_level::error, .subject = message, .owner = nullptr}, format);
  return std::string(whole_line(log_level::error, format, line).view());
}

log_sink set_log_sink(log_sink sink) {
  const std::lock_guard lock(slot().mutex);
  return std::exchange(slot().sink, std::move(sink));
}

log_options set_log_options(const log_options& options) noexcept {
  return {least_level.exchange(options.level), chosen_format.exchange(options.format)};
}

bool log_enabled(log_level level) noexcept { return level >= least_level.load(std::memory_order_relaxed); }

void log_at(log_level level, std::string_view message, std::span<const log_field> fields) noexcept {
  if (log_enabled(level)) write_entry({.level = level, .subject = message, .fields = fields});
}

void log_debug(std::string_view message, std::initializer_list<log_field> fields) noexcept {
  log_at(log_level::debug, message, fields);
}

void log_info(std::string_view message, std::initializer_list<log_field> fields) noexcept {
  log_at(log_level::info, message, fields);
}

void log_warning(std::string_view message, std::initializer_list<log_field> fields) noexcept {
  log_at(log_level::warning, message, fields);
}

void log_error(std::string_view message, std::initializer_list<log_field> fields) noexcept {
  log_at(log_level::error, message, fields);
}

void detail::log_without_waiting(log_level level, std::string_view subject, std::string_view detail) noexcept {
  if (log_enabled(level)) write_entry({.level = level, .subject = subject, .detail = detail});
}

void log(log_level level, std::string_view subject, std::string_view detail) noexcept {
  if (!log_enabled(level)) return;
  write_entry({.level = level, .subject = subject, .detail = detail});
  error_writer.load()->wait_briefly();
}

}  // namespace xf
