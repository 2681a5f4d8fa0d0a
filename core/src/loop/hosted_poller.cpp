#include <poll.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <vector>

#include <xfuture/core/detail/loop_host.hpp>
#include <xfuture/core/detail/reactor.hpp>
#include <xfuture/core/error.hpp>

#include "core/internal/loop_core.hpp"
#include "core/internal/platform.hpp"

namespace xf::detail {
namespace {

/// The host's reactor does the waiting, and gives the loop a turn when a watch is ready. But a loop that stops may not
/// run its host, and still has streams to close, so for that short time it calls `poll` on the same descriptors.
class hosted_poller final : public poller {
 public:
  hosted_poller(loop_host& host, loop_core& guest) : host_(host), guest_(guest) {
    if (!wakes_.read) throw exception(error::from_errno("start a loop", errno));
    host.attach(guest, watches_);
  }
  ~hosted_poller() override { host_.detach(); }

  void wait(clock::duration limit) override {
    if (guest_.is_stopping()) poll_without_host(watches_.ready.empty() ? limit : clock::duration());
  }
  void dispatch() noexcept override { watches_.dispatch(); }
  void submit() noexcept override {}

  // Nothing reads the pipe before the stop, so until then it is written only once.
  void wake() noexcept override {
    if (woken_.exchange(true, std::memory_order_acq_rel)) return;
    [[maybe_unused]] const ssize_t written = ::write(wakes_.write.get(), "", 1);
  }

  descriptor_watch::pointer watch(int watched, descriptor_observer& observer) override {
    try {
      return host_.watch(watched, observer);
    } catch (const std::system_error& failure) {
      throw exception(error::from_errno("watch a descriptor", failure.code().value()));
    }
  }

 private:
  void poll_without_host(clock::duration limit) {
    std::vector<reactor_watch*> polled;
    std::vector<pollfd> requests;
    for (reactor_watch& each : watches_.waiting) {
      const int events =
          (each.awaits(readiness::readable) ? POLLIN : 0) | (each.awaits(readiness::writable) ? POLLOUT : 0);
      if (events == 0 && !each.awaits(readiness::broken)) continue;
      polled.push_back(&each);
      requests.push_back({.fd = each.descriptor(), .events = static_cast<short>(events)});
    }
    requests.push_back({.fd = wakes_.read.get(), .events = POLLIN});

    const auto milliseconds =
        std::chrono::ceil<std::chrono::milliseconds>(std::min<clock::duration>(limit, std::chrono::hours(1)));
    if (::poll(requests.data(), requests.size(), static_cast<int>(milliseconds.count())) < 0 && errno != EINTR) {
      throw exception(error::from_errno("wait for I/O", errno));
    }

    for (std::size_t index = 0; index < polled.size(); ++index) mark(*polled[index], requests[index].revents);
    if (char byte = 0; requests.back().revents != 0 && ::read(wakes_.read.get(), &byte, 1) == 1) {
      woken_.exchange(false, std::memory_order_acq_rel);
    }
  }

  static void mark(reactor_watch& watch, int events) noexcept {
    const bool broken = (events & (POLLERR | POLLHUP | POLLNVAL)) != 0;
    if (broken || (events & POLLIN) != 0) watch.mark_ready(readiness::readable);
    if (broken || (events & POLLOUT) != 0) watch.mark_ready(readiness::writable);
    if (broken) watch.mark_ready(readiness::broken);
  }

  loop_host& host_;
  const loop_core& guest_;
  watch_set watches_;
  const platform::pipe_ends wakes_ = platform::open_pipe();
  std::atomic<bool> woken_{false};
};

}  // namespace

void retain(loop_host& host) noexcept { host.handles_.add(); }

void release(loop_host& host) noexcept {
  if (host.handles_.drop()) delete &host;
}

std::unique_ptr<poller> make_hosted_poller(loop_host& host, loop_core& guest) {
  return std::make_unique<hosted_poller>(host, guest);
}

}  // namespace xf::detail
