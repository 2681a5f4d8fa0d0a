#include "core/src/loop/signal_pipe.hpp"

#include <cerrno>
#include <mutex>
#include <string>

#include <xfuture/core/detail/spin_lock.hpp>
#include <xfuture/core/error.hpp>

#include "core/internal/platform.hpp"

namespace xf::detail {
namespace {

// All of them together fit in the smallest pipe, so a flood of one signal cannot crowd out another.
constexpr unsigned most_unread = 32;

struct disposition {
  std::size_t pipes = 0;
  struct sigaction earlier = {};
};

// Dispositions belong to the process. The handler takes no lock: it walks the list while it is counted as running,
// and a pipe that has left the list waits for that count to reach zero.
constinit std::mutex registry_mutex;
constinit std::array<disposition, NSIG> dispositions{};
constinit std::atomic<signal_pipe*> first_pipe{nullptr};
constinit std::atomic<unsigned> running_handlers{0};

std::string catching(int number) { return "catch signal " + std::to_string(number); }

}  // namespace

signal_pipe::signal_pipe(std::initializer_list<int> numbers) {
  if (numbers.size() == 0) throw exception(error_kind::argument, "catch signals", "the list is empty");
  for (const int number : numbers) {
    if (number <= 0 || number >= NSIG)
      throw exception(error_kind::argument, catching(number), "there is no such signal");
    wanted_.set(number);
  }
  platform::pipe_ends ends = platform::open_pipe();
  if (!ends.read) throw exception(error::from_errno("catch signals", errno));
  read_end_ = std::move(ends.read);
  write_end_ = std::move(ends.write);

  const std::lock_guard guard(registry_mutex);
  next_ = first_pipe.load();
  first_pipe = this;
  try {
    for (const int number : numbers) catch_signal(number);
  } catch (...) {
    stop_catching();
    throw;
  }
}

signal_pipe::~signal_pipe() {
  const std::lock_guard guard(registry_mutex);
  stop_catching();
}

void signal_pipe::catch_signal(int number) {
  if (caught_[number]) return;
  disposition& shared = dispositions[number];
  struct sigaction action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigfillset(&action.sa_mask);
  if (shared.pipes == 0 && ::sigaction(number, &action, &shared.earlier) != 0) {
    throw exception(error_kind::argument, catching(number), "the system does not let it be caught");
  }
  ++shared.pipes;
  caught_.set(number);
}

void signal_pipe::stop_catching() noexcept {
  for (int number = 1; number < NSIG; ++number) {
    disposition& shared = dispositions[number];
    if (caught_[number] && --shared.pipes == 0) ::sigaction(number, &shared.earlier, nullptr);
  }
  std::atomic<signal_pipe*>* link = &first_pipe;
  while (link->load() != this) link = &link->load()->next_;
  *link = next_.load();
  for (backoff wait; running_handlers != 0;) wait.pause();
}

void signal_pipe::on_signal(int number) noexcept {
  const int interrupted_errno = errno;
  const auto byte = static_cast<unsigned char>(number);
  ++running_handlers;
  for (signal_pipe* each = first_pipe; each != nullptr; each = each->next_) {
    if (!each->wanted_[number]) continue;
    std::atomic<unsigned>& unread = each->unread_[number];
    if (++unread > most_unread || ::write(each->write_end_.get(), &byte, 1) != 1) --unread;
  }
  --running_handlers;
  errno = interrupted_errno;
}

std::optional<int> signal_pipe::take() noexcept {
  unsigned char number = 0;
  if (::read(read_end_.get(), &number, 1) != 1) return std::nullopt;
  --unread_[number];
  return number;
}

}  // namespace xf::detail
