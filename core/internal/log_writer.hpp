#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include <xfuture/core/detail/spin_lock.hpp>
#include <xfuture/core/event.hpp>

#include "core/internal/descriptor.hpp"

namespace xf::detail {

class log_destination;

enum class log_kind : std::uint8_t { messages, access };

/// Lines on their way to a descriptor. A thread writes them in batches, so that a slow reader or disk holds up no loop.
/// That thread runs only while lines keep coming. For any thread, and always owned by a `std::shared_ptr`.
class log_writer : public std::enable_shared_from_this<log_writer> {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  /// Whether whoever caused a line was held back by `wait_for_room`. Only the other lines need a limit of their own.
  enum class paced : bool { no, yes };

  /// `name` is what reports of lost lines call it. The first borrows a standard stream, and the second owns a file.
  log_writer(std::string name, log_kind kind, int standard_stream);
  log_writer(std::string name, log_kind kind, descriptor file);

  /// Queues one line, which ends in a line feed, or counts it as lost. As a rule it makes no system call, and takes
  /// no lock that another loop takes. The lines of one thread keep their order.
  void add(std::string_view line, paced pacing) noexcept;
  /// Has the queued lines written now, and not with the next batch. It does not wait for that.
  void hurry() noexcept;
  /// Blocks until the queued lines are out, but only for a moment, and not at all if the destination is behind.
  void flush_briefly() noexcept;
  /// Blocks until the queued lines are out. It gives them up if `hurried`, and once the destination has taken nothing
  /// for 5 s. That time counts from `began` at the latest, so that the waits for several writers do not add up.
  void flush(time_point began, bool hurried) noexcept;

  bool has_room() const noexcept { return has_room_.load(std::memory_order_relaxed); }
  /// Resolves when most of what is queued now has been written, or the destination has taken nothing for 5 s.
  /// For a loop's thread. The caller keeps the writer alive, and cancelling only ends the wait.
  xfuture<void> wait_for_room();

  /// What has not been written yet goes to `file`.
  void redirect(descriptor file);
  /// No more lines will come, so the thread need not outwait a destination that is blocked.
  void close() noexcept;

 private:
  using lock = std::unique_lock<std::mutex>;

  struct milestone {
    std::uint64_t position;
    event reached;
  };

  /// Where a busy thread gathers lines until they are collected. It is open only while the writer's thread runs.
  struct alignas(64) lane {
    bool take(std::string_view line) noexcept;

    spin_lock guard;
    bool is_open = false;
    std::string lines;
  };

  std::uint64_t backlog() const noexcept { return added_ - done_; }
  time_point stalls_at() const noexcept;
  bool is_stalled() const noexcept;
  void enqueue(std::string_view line);
  void open_lane(std::size_t index) noexcept;
  void collect(std::uint64_t wanted_lanes = UINT64_MAX) noexcept;
  void wake() noexcept;
  void wait_briefly(lock& guard) noexcept;
  bool wait_for_lines(lock& guard, time_point began, bool hurried) noexcept;

  void run() noexcept;
  void write_batch(lock& guard) noexcept;
  void advance(lock& guard, std::uint64_t size) noexcept;
  void give_up(lock& guard, int cause) noexcept;

  void lose(std::string_view lines, int cause) noexcept;
  void report_losses(lock& guard, bool is_last) noexcept;
  void finish_reports(lock& guard) noexcept;

  const std::string name_;
  const log_kind kind_;
  const bool is_standard_error_ = false;
  std::atomic<bool> has_room_{true};

  std::array<lane, 64> lanes_;

  std::mutex mutex_;
  std::uint64_t open_lanes_ = 0;  // a bit for each
  std::condition_variable woken_;
  std::condition_variable advanced_;
  std::shared_ptr<log_destination> destination_;
  std::string queued_;
  std::string batch_;           // only the thread changes it, and so may read it without the lock
  std::size_t batch_done_ = 0;  // how much of it is written or given up
  std::uint64_t added_ = 0;     // bytes, since the start
  std::uint64_t done_ = 0;
  std::deque<milestone> milestones_;
  time_point pending_since_;
  time_point last_write_;
  time_point next_report_;
  std::uint64_t unreported_ = 0;  // lost lines
  int cause_ = 0;                 // of the latest loss
  int reports_under_way_ = 0;
  bool has_thread_ = false;
  bool is_woken_ = false;
  bool is_behind_ = false;  // a brief wait was in vain, and the queue has not been empty since
  bool is_closed_ = false;
};

/// How many lines the process's logs of that kind have lost.
std::uint64_t lost_log_lines(log_kind kind) noexcept;

/// From now on the empty log sink goes through a writer. A process needs that once it has a loop.
void keep_log_off_loops() noexcept;
/// Prints whole lines to standard output through a writer.
void print_lines(std::string_view lines);
/// As `xf::flush_logs`, but it gives up whatever cannot be written at once.
void flush_logs_in_a_hurry() noexcept;

}  // namespace xf::detail
