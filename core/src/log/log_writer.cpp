#include "core/internal/log_writer.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/core/task.hpp>
#include <xfuture/core/time.hpp>

#include "core/internal/thread_number.hpp"
#include "core/src/future/standard_error.hpp"
#include "core/src/log/log_destination.hpp"
#include "core/src/log/process_logs.hpp"

namespace xf::detail {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using std::chrono::steady_clock;

constexpr std::size_t full_lane = std::size_t{16} * 1024;
constexpr std::size_t full_batch = std::size_t{256} * 1024;
constexpr std::size_t high_water_mark = std::size_t{1024} * 1024;
constexpr std::size_t most_unpaced = 8 * high_water_mark;
constexpr std::size_t milestone_spacing = 4096;

constexpr milliseconds batch_interval{20};
constexpr milliseconds readiness_interval{10};
constexpr milliseconds longest_brief_wait{250};
constexpr milliseconds longest_poll{100};
constexpr seconds longest_thread_idle{1};
constexpr seconds longest_stall{5};
constexpr seconds report_interval{10};

// The causes of a loss that are not error numbers.
constexpr int stalled = -1;
constexpr int overfull = -2;
constexpr int cut_short = -3;

std::string describe_cause(int cause) {
  if (cause == stalled) return "its destination has taken nothing for 5 s";
  if (cause == overfull) return "8 MiB of lines were waiting for its destination";
  if (cause == cut_short) return "the program was told to end at once";
  return std::generic_category().message(cause);
}

// The thread takes no signal, so a reader that has gone is an error of the write, and not the end of the process.
template <class Function>
void start_thread_without_signals(Function function) {
  struct blocked_signals {
    blocked_signals() noexcept {
      sigset_t all{};
      ::sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, &earlier);
    }
    ~blocked_signals() { ::pthread_sigmask(SIG_SETMASK, &earlier, nullptr); }
    sigset_t earlier{};
  } const inherited;
  std::thread(std::move(function)).detach();
}

}  // namespace

log_writer::log_writer(std::string name, log_kind kind, int standard_stream)
    : name_(std::move(name)),
      kind_(kind),
      is_standard_error_(standard_stream == STDERR_FILENO),
      destination_(std::make_shared<log_destination>(standard_stream)) {}

log_writer::log_writer(std::string name, log_kind kind, descriptor file)
    : name_(std::move(name)), kind_(kind), destination_(std::make_shared<log_destination>(std::move(file))) {}

log_writer::time_point log_writer::stalls_at() const noexcept {
  return std::max(last_write_, pending_since_) + longest_stall;
}

bool log_writer::is_stalled() const noexcept { return backlog() != 0 && steady_clock::now() >= stalls_at(); }

bool log_writer::lane::take(std::string_view line) noexcept {
  const std::lock_guard held(guard);
  if (!is_open || line.size() > lines.capacity() - lines.size()) return false;
  lines.append(line);
  return true;
}

// The first line after a collection is queued directly, so lines that come seldom are in order across threads too.
void log_writer::add(std::string_view line, paced pacing) noexcept {
  const std::size_t own = thread_number() % lanes_.size();
  const bool may_gather = pacing == paced::yes && has_room();
  if (may_gather && lanes_[own].take(line)) return;
  lock guard(mutex_);
  collect(std::uint64_t{1} << own);
  if (backlog() >= high_water_mark && is_stalled()) {
    lose(line, stalled);
  } else if (backlog() >= most_unpaced && pacing == paced::no) {
    lose(line, overfull);
  } else {
    try {
      enqueue(line);
      if (may_gather) open_lane(own);
      return;
    } catch (const std::exception&) {
      // There is no memory or no thread to be had, which is just when a line matters.
      if (backlog() == 0 && batch_.empty() && destination_->write_some(line, true, {}).written == line.size()) return;
      lose(line, ENOMEM);
    }
  }
  if (!is_standard_error_) report_losses(guard, false);
}

void log_writer::enqueue(std::string_view line) {
  if (!has_thread_) {
    remember_for_exit(shared_from_this());
    start_thread_without_signals([self = shared_from_this()] { self->run(); });
    has_thread_ = true;
  }
  queued_.append(line);
  if (backlog() == 0) pending_since_ = steady_clock::now();
  added_ += line.size();
  if (backlog() >= high_water_mark) has_room_.store(false, std::memory_order_relaxed);
  if (queued_.size() >= full_batch) wake();
}

void log_writer::open_lane(std::size_t index) noexcept {
  lane& opened = lanes_[index];
  try {
    opened.lines.reserve(full_lane);
  } catch (const std::bad_alloc&) {
    return;
  }
  const std::lock_guard held(opened.guard);
  opened.is_open = true;
  open_lanes_ |= std::uint64_t{1} << index;
}

// Whoever holds the writer's lock may use the lines of a lane that is closed.
void log_writer::collect(std::uint64_t wanted_lanes) noexcept {
  for (std::uint64_t left = open_lanes_ & wanted_lanes; left != 0; left &= left - 1) {
    lane& closed = lanes_[static_cast<std::size_t>(std::countr_zero(left))];
    closed.guard.lock();
    closed.is_open = false;
    closed.guard.unlock();
    try {
      if (!closed.lines.empty()) enqueue(closed.lines);
    } catch (const std::exception&) {
      lose(closed.lines, ENOMEM);
    }
    closed.lines.clear();
  }
  open_lanes_ &= ~wanted_lanes;
}

void log_writer::wake() noexcept {
  if (!queued_.empty() && !std::exchange(is_woken_, true)) woken_.notify_one();
}

void log_writer::hurry() noexcept {
  const lock guard(mutex_);
  wake();
}

void log_writer::flush_briefly() noexcept {
  lock guard(mutex_);
  wait_briefly(guard);
}

// A full pipe ends the wait early. A disk that hangs cannot be told from a thread that is late, and takes all of it.
void log_writer::wait_briefly(lock& guard) noexcept {
  collect();
  wake();
  const time_point limit = steady_clock::now() + longest_brief_wait;
  const auto is_over = [this, position = added_] { return done_ >= position || is_behind_; };
  while (!advanced_.wait_for(guard, readiness_interval, is_over)) {
    is_behind_ = !destination_->is_ready() || steady_clock::now() >= limit;
  }
}

void log_writer::flush(time_point began, bool hurried) noexcept {
  lock guard(mutex_);
  const bool is_taking_lines = wait_for_lines(guard, began, hurried);
  if (!is_standard_error_) return finish_reports(guard);
  // Its report of what it has lost is one more line, which comes after those that were waited for.
  if (!is_taking_lines) return;
  report_losses(guard, true);
  wait_for_lines(guard, began, hurried);
}

// Returns false if it has given them up.
bool log_writer::wait_for_lines(lock& guard, time_point began, bool hurried) noexcept {
  collect();
  const std::uint64_t position = added_;
  wait_briefly(guard);
  while (done_ < position) {
    const time_point limit = std::max(last_write_, std::min(pending_since_, began)) + longest_stall;
    if (hurried || steady_clock::now() >= limit) {
      give_up(guard, hurried ? cut_short : stalled);
      return false;
    }
    advanced_.wait_until(guard, limit);
  }
  return true;
}

// Each waits for its own place in the stream of lines, so that those which come later cannot keep it waiting.
xfuture<void> log_writer::wait_for_room() {
  xfuture<void> reached;
  {
    const lock guard(mutex_);
    if (backlog() < high_water_mark || is_stalled()) co_return;
    const std::uint64_t position = added_ - high_water_mark;
    if (milestones_.empty() || milestones_.back().position <= position) {
      milestones_.push_back({position + milestone_spacing, event()});
    }
    reached = milestones_.back().reached.wait();
  }
  const auto patience = [this] {
    const lock guard(mutex_);
    return stalls_at() - steady_clock::now();
  };
  bool cancelled = false;
  for (auto left = patience(); !cancelled && left > left.zero() && !reached.done(); left = patience()) {
    cancelled = co_await xf::wait(reached, clock::after(left)) == wait_status::cancelled;
  }
  reached.cancel();
  if (cancelled) confirm_cancel();
}

void log_writer::redirect(descriptor file) {
  auto other = std::make_shared<log_destination>(std::move(file));
  const lock guard(mutex_);
  destination_.swap(other);
}

void log_writer::close() noexcept {
  lock guard(mutex_);
  is_closed_ = true;
  wait_briefly(guard);
  if (backlog() == 0) finish_reports(guard);
}

// It looks for lines at intervals, so that adding one need not wake it.
void log_writer::run() noexcept {
  lock guard(mutex_);
  time_point last_busy = steady_clock::now();
  do {
    woken_.wait_for(guard, batch_interval, [this] { return is_woken_; });
    collect();
    is_woken_ = false;
    if (queued_.empty()) continue;
    write_batch(guard);
    last_busy = steady_clock::now();
  } while (!queued_.empty() || open_lanes_ != 0 ||
           (!is_closed_ && steady_clock::now() < last_busy + longest_thread_idle));
  queued_.shrink_to_fit();
  batch_.shrink_to_fit();
  for (lane& each : lanes_) each.lines.shrink_to_fit();
  has_thread_ = false;
}

void log_writer::write_batch(lock& guard) noexcept {
  batch_.swap(queued_);
  while (batch_done_ < batch_.size()) {
    const std::size_t start = batch_done_;
    std::shared_ptr<log_destination> destination = destination_;
    guard.unlock();
    const auto [written, error_number] =
        destination->write_some(std::string_view(batch_).substr(start), start == 0, longest_poll);
    destination.reset();
    guard.lock();
    if (batch_done_ != start) break;  // a flush has given it up meanwhile

    if (error_number != 0) {
      give_up(guard, error_number);
    } else if (written != 0) {
      batch_done_ += written;
      last_write_ = steady_clock::now();
      advance(guard, written);
      report_losses(guard, backlog() == 0);
    } else if (is_closed_ && is_stalled()) {
      give_up(guard, stalled);
    }
  }
  batch_.clear();
  batch_done_ = 0;
}

void log_writer::advance(lock& guard, std::uint64_t size) noexcept {
  done_ += size;
  if (backlog() < high_water_mark) has_room_.store(true, std::memory_order_relaxed);
  if (backlog() == 0) is_behind_ = false;
  advanced_.notify_all();
  while (!milestones_.empty() && milestones_.front().position <= done_) {
    const event reached = milestones_.front().reached;
    milestones_.pop_front();
    guard.unlock();
    reached.set();
    guard.lock();
  }
}

void log_writer::give_up(lock& guard, int cause) noexcept {
  lose(std::string_view(batch_).substr(batch_done_), cause);
  lose(queued_, cause);
  batch_done_ = batch_.size();
  queued_.clear();
  advance(guard, backlog());
  if (!is_standard_error_) report_losses(guard, is_closed_);
}

void log_writer::lose(std::string_view lines, int cause) noexcept {
  const auto count = static_cast<std::uint64_t>(std::ranges::count(lines, '\n'));
  count_lost_lines(kind_, count);
  unreported_ += count;
  cause_ = cause;
}

// The first loss is reported at once, and those that follow at intervals and when they are over. Standard error can
// only tell of its own once it takes lines again.
void log_writer::report_losses(lock& guard, bool is_last) noexcept {
  if (unreported_ == 0 || (!is_last && steady_clock::now() < next_report_)) return;
  next_report_ = steady_clock::now() + report_interval;
  ++reports_under_way_;
  try {
    const std::string report = name_ + " has lost " + std::to_string(unreported_) +
                               (unreported_ == 1 ? " line: " : " lines: ") + describe_cause(cause_);
    unreported_ = 0;
    if (is_standard_error_) {
      enqueue(own_error_line(report));
    } else {
      guard.unlock();
      log_loss(report);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the metrics still have the count
  }
  if (!guard.owns_lock()) guard.lock();
  --reports_under_way_;
  advanced_.notify_all();
}

// The thread may be in the midst of a report, which the end of the program must not cut off.
void log_writer::finish_reports(lock& guard) noexcept {
  report_losses(guard, true);
  advanced_.wait_for(guard, longest_brief_wait, [this] { return reports_under_way_ == 0; });
}

}  // namespace xf::detail
