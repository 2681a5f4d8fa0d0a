#include "core/internal/platform/uring_poller.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>

#include <xfuture/core/detail/counted.hpp>
#include <xfuture/core/detail/pool.hpp>
#include <xfuture/core/detail/spin_lock.hpp>
#include <xfuture/core/error.hpp>

namespace xf::detail {
namespace {

constexpr unsigned submission_entries = 512;
constexpr unsigned completion_entries = 4096;
constexpr std::size_t fewest_finished_by_a_call = 16;
constexpr std::chrono::milliseconds long_turn{1};
constexpr std::uint64_t tag_mask = 7;
// IORING_FEAT_NO_IOWAIT and IORING_ENTER_NO_IOWAIT of Linux 6.15, which older headers lack.
constexpr unsigned feature_no_iowait = 1U << 17;
constexpr unsigned enter_no_iowait = 1U << 7;

// liburing maps a ring by system calls of its own, which ThreadSanitizer does not see. So a ring at the address of one
// that has ended on another thread would look like a race, if this did not order the two.
constinit std::atomic<unsigned> ended_rings{0};

[[noreturn]] void refuse(std::string_view step, int number) {
  throw exception(error(error_kind::unsupported, "start the io_uring driver", "", error::from_errno(step, number)));
}

// The kernel counts a thread that sleeps on a ring as waiting for a disk, so an idle server would look overloaded.
// The flag against that needs liburing 2.10, so this makes the call itself. Returns a negated `errno` value if it
// fails.
int submit_and_sleep(io_uring& ring, clock::duration limit) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(limit);
  __kernel_timespec time{.tv_sec = seconds.count(), .tv_nsec = (limit - seconds).count()};
  io_uring_getevents_arg terms{};
  if (limit != clock::duration::max()) terms.ts = reinterpret_cast<std::uintptr_t>(&time);
  const unsigned flags =
      IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG | ((ring.features & feature_no_iowait) != 0 ? enter_no_iowait : 0);
  ring.sq.sqe_head = ring.sq.sqe_tail;
  __atomic_store_n(ring.sq.ktail, ring.sq.sqe_tail, __ATOMIC_RELEASE);
  return ::syscall(__NR_io_uring_enter, ring.ring_fd, io_uring_sq_ready(&ring), 1, flags, &terms, sizeof(terms)) < 0
             ? -errno
             : 0;
}

// The kernel holds a file for as long as it polls it, so the watch lives on until its polls have been cancelled.
class uring_watch final : public descriptor_watch, private uring_client, public pooled {
 public:
  uring_watch(uring_poller& ring, int descriptor, descriptor_observer& observer) noexcept
      : ring_(ring), descriptor_(descriptor), observer_(&observer) {}

  void await(readiness condition) noexcept override {
    static constexpr std::array<unsigned, 3> events = {POLLIN, POLLOUT, POLLERR | POLLHUP};
    const auto tag = static_cast<unsigned>(condition);
    if (std::exchange(polling_[tag], true)) return;
    retain(*this);
    ring_.request(*this, tag, [&](io_uring_sqe* entry) { io_uring_prep_poll_add(entry, descriptor_, events[tag]); });
  }

 private:
  void on_completion(unsigned tag, int /*result*/, unsigned /*flags*/) noexcept override {
    const auto kept = counted<uring_watch>::adopt(this);
    polling_[tag] = false;
    ring_.include_the_rest();
    if (observer_ != nullptr) observer_->on_ready(static_cast<readiness>(tag));
  }

  void release() noexcept override {
    const auto owned = counted<uring_watch>::adopt(this);
    observer_ = nullptr;
    for (unsigned tag = 0; tag < polling_.size(); ++tag) {
      if (polling_[tag]) ring_.cancel(*this, tag);
    }
    if (polling_ != decltype(polling_){}) ring_.submit();
  }

  friend void retain(uring_watch& watch) noexcept { ++watch.owners_; }
  friend void release(uring_watch& watch) noexcept {
    if (--watch.owners_ == 0) delete &watch;
  }

  uring_poller& ring_;
  int descriptor_;
  descriptor_observer* observer_;
  unsigned owners_ = 1;
  std::array<bool, 3> polling_{};
};

}  // namespace

// A kernel that knows these flags (6.1) also has multishot receives and buffer rings.
uring_poller::ring::ring() : io_uring() {
  io_uring_params parameters{};
  parameters.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG |
                     IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE;
  parameters.cq_entries = completion_entries;
  if (const int result = io_uring_queue_init_params(submission_entries, this, &parameters); result < 0) {
    refuse("io_uring_setup", -result);
  }
  static_cast<void>(ended_rings.load(std::memory_order_acquire));
}

uring_poller::ring::~ring() {
  ended_rings.fetch_add(1, std::memory_order_release);
  io_uring_queue_exit(this);
}

void uring_poller::unmapper::operator()(char* mapping) const noexcept { ::munmap(mapping, mapping_size); }

uring_poller::uring_poller() : wakes_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wakes_) refuse("eventfd", EMFILE);
  provide_buffers();
  listen_for_wakes();
}

uring_poller::~uring_poller() {
  closing_ = true;
  cancel(*this, 0);
  while (unfinished_ != 0) {
    const int result = io_uring_submit_and_wait(&ring_, 1);
    if (result < 0 && result != -EINTR) break;
    dispatch();
  }
}

void uring_poller::provide_buffers() {
  void* const memory = ::mmap(nullptr, mapping_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) refuse("mmap", errno);
  mapping_.reset(static_cast<char*>(memory));
  io_uring_buf_reg registration{};
  registration.ring_addr = reinterpret_cast<std::uintptr_t>(memory);
  registration.ring_entries = buffer_count;
  registration.bgid = buffer_group;
  if (const int result = io_uring_register_buf_ring(&ring_, &registration, 0); result < 0) {
    refuse("register the receive buffers", -result);
  }
  for (unsigned index = 0; index < buffer_count; ++index) give_back(index);
}

// Not liburing's helper: some versions of its header lay the ring out differently in C++ than the kernel does.
void uring_poller::give_back(unsigned index) noexcept {
  auto* const entries = reinterpret_cast<io_uring_buf*>(mapping_.get());
  std::uint16_t& tail = entries[0].resv;
  io_uring_buf& entry = entries[tail % buffer_count];
  entry.addr = reinterpret_cast<std::uintptr_t>(buffer(index));
  entry.len = buffer_size;
  entry.bid = static_cast<std::uint16_t>(index);
  __atomic_store_n(&tail, static_cast<std::uint16_t>(tail + 1), __ATOMIC_RELEASE);
}

io_uring_sqe& uring_poller::next_entry() noexcept {
  for (backoff wait;; wait.pause()) {
    if (io_uring_sqe* entry = io_uring_get_sqe(&ring_)) return *entry;
    io_uring_submit(&ring_);
  }
}

void uring_poller::cancel(uring_client& client, unsigned tag) noexcept {
  io_uring_sqe& entry = next_entry();
  io_uring_prep_cancel64(&entry, key_of(client, tag), 0);
  entry.flags |= IOSQE_CQE_SKIP_SUCCESS;
  entry.user_data = 0;
}

void uring_poller::wait(clock::duration limit) {
  // Submitting alone enters the kernel only if there are requests or deferred completions.
  const bool sleeps = limit > clock::duration::zero() && io_uring_cq_ready(&ring_) == 0;
  const int result = sleeps ? submit_and_sleep(ring_, limit) : io_uring_submit(&ring_);
  if (result < 0 && result != -ETIME && result != -EINTR && result != -EBUSY && result != -EAGAIN) {
    throw exception(error::from_errno("wait for io_uring", -result));
  }
}

void uring_poller::dispatch() noexcept {
  includes_the_rest_ = false;
  // The kernel hands over only a few completions in each call. While turns are long, the last would wait for many.
  const auto now = std::chrono::steady_clock::now();
  if (now - std::exchange(last_dispatch_, now) > long_turn) finish_deferred();
  for (left_to_dispatch_ = io_uring_cq_ready(&ring_); left_to_dispatch_ != 0;) {
    --left_to_dispatch_;
    const io_uring_cqe& entry = ring_.cq.cqes[*ring_.cq.khead & ring_.cq.ring_mask];
    const std::uint64_t key = entry.user_data;
    const int result = entry.res;
    const unsigned flags = entry.flags;
    io_uring_cq_advance(&ring_, 1);
    if (key == 0) continue;
    if ((flags & IORING_CQE_F_MORE) == 0) --unfinished_;
    reinterpret_cast<uring_client*>(key & ~tag_mask)->on_completion(key & tag_mask, result, flags);
    if ((flags & IORING_CQE_F_BUFFER) != 0) give_back(flags >> IORING_CQE_BUFFER_SHIFT);
  }
}

void uring_poller::include_the_rest() noexcept {
  if (std::exchange(includes_the_rest_, true)) return;
  finish_deferred();
  left_to_dispatch_ = io_uring_cq_ready(&ring_);
}

// A cancelled request holds its file until its own completion.
void uring_poller::submit() noexcept {
  if (io_uring_sq_ready(&ring_) == 0) return;
  io_uring_submit_and_get_events(&ring_);
  finish_deferred();
}

// One call may finish only a few of the deferred completions. The kernel may leave the flag set with nothing to do,
// and a full queue shows no progress, so then it calls as often as all the requests could need.
void uring_poller::finish_deferred() noexcept {
  std::size_t blind_calls = unfinished_ / fewest_finished_by_a_call;
  while ((IO_URING_READ_ONCE(*ring_.sq.kflags) & IORING_SQ_TASKRUN) != 0) {
    const unsigned ready = io_uring_cq_ready(&ring_);
    io_uring_get_events(&ring_);
    if (io_uring_cq_ready(&ring_) == ready && (ready < ring_.cq.ring_entries || blind_calls-- == 0)) break;
  }
}

// Every write ends a multishot poll, so the counter never has to be read.
void uring_poller::wake() noexcept { ::eventfd_write(wakes_.get(), 1); }

void uring_poller::listen_for_wakes() noexcept {
  request(*this, 0, [&](io_uring_sqe* entry) { io_uring_prep_poll_multishot(entry, wakes_.get(), POLLIN); });
}

void uring_poller::on_completion(unsigned /*tag*/, int /*result*/, unsigned flags) noexcept {
  if ((flags & IORING_CQE_F_MORE) == 0 && !closing_) listen_for_wakes();
}

descriptor_watch::pointer uring_poller::watch(int descriptor, descriptor_observer& observer) {
  return descriptor_watch::pointer(new uring_watch(*this, descriptor, observer));
}

std::unique_ptr<poller> make_uring_poller() { return std::make_unique<uring_poller>(); }

}  // namespace xf::detail
