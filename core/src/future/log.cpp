#include <xfuture/core/log.hpp>

#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

namespace xf {
namespace {

constexpr std::size_t longest_log_line = 2048;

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

// Escapes control characters, so that a peer's text cannot forge a second line.
class line_builder {
 public:
  void add(std::string_view text) noexcept {
    for (const char letter : text) {
      if (size_ + escape_size > line_.size()) return;
      const auto code = static_cast<unsigned char>(letter);
      if (code < 0x20 || code == 0x7f) {
        size_ += static_cast<std::size_t>(std::snprintf(&line_[size_], escape_size, "\\x%02x", code));
      } else {
        line_[size_++] = letter;
      }
    }
  }

  std::string_view view() const noexcept { return {line_.data(), size_}; }

 private:
  static constexpr std::size_t escape_size = sizeof "\\x00";

  std::array<char, longest_log_line> line_{};
  std::size_t size_ = 0;
};

void write_with_stdio(std::string_view line) noexcept {
  static_cast<void>(std::fwrite(line.data(), 1, line.size(), stderr));
}

constinit std::atomic<void (*)(std::string_view) noexcept> standard_error_writer{write_with_stdio};

void write_to_standard_error(log_level level, std::string_view line) noexcept {
  static constexpr std::array<const char*, 3> names = {"info", "warning", "error"};
  std::array<char, longest_log_line + sizeof "xfuture warning: \n"> whole;
  const int size = std::snprintf(whole.data(), whole.size(), "xfuture %s: %.*s\n",
                                 names[static_cast<std::size_t>(level)], static_cast<int>(line.size()), line.data());
  standard_error_writer.load()({whole.data(), static_cast<std::size_t>(size)});
}

}  // namespace

void detail::set_standard_error_writer(void (*write)(std::string_view line) noexcept) noexcept {
  standard_error_writer = write;
}

log_sink set_log_sink(log_sink sink) {
  const std::lock_guard lock(slot().mutex);
  return std::exchange(slot().sink, std::move(sink));
}

void log(log_level level, std::string_view subject, std::string_view detail) noexcept {
  line_builder line;
  line.add(subject);
  if (!detail.empty()) line.add(": ");
  line.add(detail);

  const std::lock_guard lock(slot().mutex);
  if (!slot().sink) {
    write_to_standard_error(level, line.view());
    return;
  }
  try {
    slot().sink(level, line.view());
  } catch (...) {
    write_to_standard_error(level, line.view());
  }
}

}  // namespace xf
