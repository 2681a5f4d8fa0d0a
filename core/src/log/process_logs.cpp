#include "core/src/log/process_logs.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

#include <xfuture/core/log.hpp>

#include "core/src/future/standard_error.hpp"
#include "core/src/log/log_destination.hpp"

namespace xf {
namespace detail {
namespace {

struct process_writers {
  const std::shared_ptr<log_writer> standard_error =
      std::make_shared<log_writer>("standard error", log_kind::messages, STDERR_FILENO);
  std::mutex mutex;
  std::vector<std::weak_ptr<log_writer>> others;
};

// Never destroyed: objects in static storage may still log while the process exits.
constinit std::atomic<process_writers*> existing_writers{nullptr};
constinit std::array<std::atomic<std::uint64_t>, 2> lost_lines{};
constinit std::atomic<bool> is_exiting{false};

process_writers& writers() {
  process_writers* found = existing_writers;
  if (found != nullptr) return *found;
  // The child of a fork has none of the threads, and must not write its parent's lines again.
  [[maybe_unused]] static const int once = ::pthread_atfork(nullptr, nullptr, [] { existing_writers = nullptr; });
  auto made = std::make_unique<process_writers>();
  return existing_writers.compare_exchange_strong(found, made.get()) ? *made.release() : *found;
}

void queue_error_line(log_level level, std::string_view line) noexcept {
  try {
    log_writer& writer = *writers().standard_error;
    writer.add(line, log_writer::paced::no);
    if (level == log_level::error) writer.hurry();
  } catch (const std::bad_alloc&) {
    if (log_destination(STDERR_FILENO).write_some(line, true, {}).written == 0) count_lost_lines(log_kind::messages, 1);
  }
}

// It waits only while standard error keeps up.
void wait_for_error_lines() noexcept {
  if (const process_writers* const all = existing_writers) all->standard_error->flush_briefly();
}

constexpr standard_error_writer through_queue = {queue_error_line, wait_for_error_lines};

void flush_all(bool hurried) noexcept {
  process_writers* const all = existing_writers;
  if (all == nullptr) return;
  const log_writer::time_point began = std::chrono::steady_clock::now();
  for (std::size_t index = 0;; ++index) {
    std::unique_lock guard(all->mutex);
    if (index == all->others.size()) break;
    const std::shared_ptr<log_writer> writer = all->others[index].lock();
    guard.unlock();
    if (writer != nullptr) writer->flush(began, hurried);
  }
  all->standard_error->flush(began, hurried);  // last, since the others report to it
}

// This runs after the destructors of static objects, which may log.
[[gnu::destructor]] void flush_at_exit() noexcept {
  is_exiting = true;
  flush_all(false);
}

}  // namespace

void remember_for_exit(const std::shared_ptr<log_writer>& writer) {
  process_writers& all = writers();
  if (writer == all.standard_error) return;
  const std::lock_guard guard(all.mutex);
  if (std::ranges::any_of(all.others, [&](const auto& each) { return each.lock() == writer; })) return;
  // A place is used again, and never removed, so that a flush under way skips nobody.
  const auto vacant = std::ranges::find_if(all.others, [](const auto& each) { return each.expired(); });
  (vacant != all.others.end() ? *vacant : all.others.emplace_back()) = writer;
}

void count_lost_lines(log_kind kind, std::uint64_t count) noexcept {
  lost_lines[static_cast<std::size_t>(kind)] += count;
}

std::uint64_t lost_log_lines(log_kind kind) noexcept { return lost_lines[static_cast<std::size_t>(kind)]; }

void log_loss(std::string_view report) {
  if (!is_exiting) return log(log_level::error, report);
  queue_error_line(log_level::error, own_error_line(report));
  wait_for_error_lines();
}

void keep_log_off_loops() noexcept { set_standard_error_writer(through_queue); }

void print_lines(std::string_view lines) {
  // What the program has printed before comes first, unless that would block.
  if (log_destination(STDOUT_FILENO).is_ready()) static_cast<void>(std::fflush(stdout));
  const auto writer = std::make_shared<log_writer>("standard output", log_kind::messages, STDOUT_FILENO);
  writer->add(lines, log_writer::paced::no);
  writer->close();
}

void flush_logs_in_a_hurry() noexcept { flush_all(true); }

}  // namespace detail

log_sink standard_error_sink(std::string_view program) {
  detail::keep_log_off_loops();
  return [prefix = std::string(program) + ": "](log_level level, std::string_view line) {
    std::string whole = detail::format_for_sink() == log_format::text ? prefix : std::string();
    detail::queue_error_line(level, whole.append(line).append("\n"));
  };
}

void flush_logs() noexcept { detail::flush_all(false); }

}  // namespace xf
