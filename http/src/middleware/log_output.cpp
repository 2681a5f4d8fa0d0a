#include "log_output.hpp"

#include <cerrno>
#include <utility>

#include <xfuture/core/log.hpp>
#include <xfuture/core/thread_pool.hpp>

namespace xf::http::detail {
namespace {

constexpr std::size_t most_waiting_log_bytes = std::size_t{8} * 1024 * 1024;

}  // namespace

log_output::log_output(const std::string& path) : file_(path.empty() ? stdout : std::fopen(path.c_str(), "ae")) {
  if (file_ == nullptr) xf::error::from_errno("open " + path, errno).raise();
  // A buffer would cut lines, between whose halves another writer of the same file could come.
  if (file_ != stdout) static_cast<void>(std::setvbuf(file_, nullptr, _IONBF, 0));
}

log_output::~log_output() {
  if (file_ != stdout) static_cast<void>(std::fclose(file_));
}

void log_output::add(std::string_view line) {
  {
    const std::lock_guard guard(mutex_);
    if (waiting_.size() >= most_waiting_log_bytes) {
      has_dropped_ = true;
      return;
    }
    waiting_.append(line).push_back('\n');
    if (std::exchange(has_writer_, true)) return;
  }
  // The lines go out when the duty is dropped, so also if the loop stops before the pool has come to it.
  auto discharge = [self = shared_from_this()](log_output* output) { output->write_all(); };
  std::unique_ptr<log_output, decltype(discharge)> duty(this, discharge);
  const xfuture<void> written = xf::blocking([kept = std::move(duty)]() mutable { kept.reset(); });
  if (written.done()) static_cast<void>(written.result());  // a thread with no loop has no pool
}

void log_output::write_all() noexcept {
  for (;;) {
    std::unique_lock guard(mutex_);
    has_writer_ = !waiting_.empty();
    if (!has_writer_) return;
    const std::string lines = std::exchange(waiting_, {});
    const bool has_dropped = std::exchange(has_dropped_, false);
    guard.unlock();

    const bool failed = std::fwrite(lines.data(), 1, lines.size(), file_) != lines.size() || std::fflush(file_) != 0;
    if (failed && !is_failing_) log(log_level::error, xf::error::from_errno("write the access log", errno).message());
    is_failing_ = failed;
    if (has_dropped) log(log_level::warning, "the access log has lost lines", "its reader or its disk is too slow");
  }
}

}  // namespace xf::http::detail
