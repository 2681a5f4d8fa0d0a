#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include <xfuture/core/detail/list.hpp>
#include <xfuture/core/detail/loop_host.hpp>
#include <xfuture/core/detail/pool.hpp>
#include <xfuture/core/error.hpp>

#include "core/internal/descriptor.hpp"
#include "core/internal/poller.hpp"

// The host's Asio may be another version than the library's, so the two meet only at a descriptor.
namespace xf::detail {
namespace {

constexpr std::array<std::uint32_t, 3> events_of = {EPOLLIN, EPOLLOUT, EPOLLERR};

class epoll_watch final : public descriptor_watch, public list_node<epoll_watch>, public pooled {
 public:
  epoll_watch(int set, int watched, descriptor_observer& observer)
      : set_(set), watched_(watched), observer_(&observer) {
    if (!control(EPOLL_CTL_ADD)) throw exception(error::from_errno("watch a descriptor", errno));
  }

  void await(readiness condition) noexcept override {
    const std::uint32_t before = std::exchange(awaited_, awaited_ | events_of[static_cast<std::size_t>(condition)]);
    if (before != awaited_ && !delivering_) control(EPOLL_CTL_MOD);
  }

  void note(std::uint32_t events) noexcept { fired_ |= (events & (EPOLLERR | EPOLLHUP)) != 0 ? ~0U : events; }

  void deliver() noexcept {
    delivering_ = true;
    const std::uint32_t due = std::exchange(fired_, 0) & awaited_;
    for (std::size_t index = 0; index < events_of.size() && observer_ != nullptr; ++index) {
      if ((due & events_of[index]) == 0) continue;
      awaited_ &= ~events_of[index];
      observer_->on_ready(static_cast<readiness>(index));
    }
    delivering_ = false;
    if (observer_ == nullptr) {
      delete this;
    } else if (awaited_ != 0) {
      control(EPOLL_CTL_MOD);
    }
  }

 private:
  bool control(int operation) noexcept {
    epoll_event event{.events = awaited_ | EPOLLONESHOT, .data = {.ptr = this}};
    return ::epoll_ctl(set_, operation, watched_, &event) == 0;
  }

  void release() noexcept override {
    control(EPOLL_CTL_DEL);
    unlink();
    observer_ = nullptr;
    if (!delivering_) delete this;
  }

  int set_;
  int watched_;
  descriptor_observer* observer_;
  std::uint32_t awaited_ = 0;
  std::uint32_t fired_ = 0;
  bool delivering_ = false;
};

class hosted_poller final : public poller {
 public:
  hosted_poller(loop_host& host, loop_core& guest) : host_(host) {
    epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.ptr = nullptr}};
    if (!set_ || !wakes_ || ::epoll_ctl(set_.get(), EPOLL_CTL_ADD, wakes_.get(), &event) != 0) {
      throw exception(error::from_errno("start a loop", set_ && wakes_ ? errno : EMFILE));
    }
    host.attach(guest, set_.get());
  }
  ~hosted_poller() override { host_.detach(); }

  void wait(clock::duration limit) override {
    const auto milliseconds =
        std::chrono::ceil<std::chrono::milliseconds>(std::min<clock::duration>(limit, std::chrono::hours(1)));
    std::array<epoll_event, 256> events;
    const int count = ::epoll_wait(set_.get(), events.data(), events.size(), static_cast<int>(milliseconds.count()));
    if (count < 0 && errno != EINTR) throw exception(error::from_errno("wait for I/O", errno));
    for (int index = 0; index < count; ++index) {
      auto* const watch = static_cast<epoll_watch*>(events[index].data.ptr);
      if (watch == nullptr) continue;
      watch->note(events[index].events);
      if (!watch->linked()) fired_.push_back(*watch);
    }
  }

  void dispatch() noexcept override {
    while (epoll_watch* watch = fired_.pop_front()) watch->deliver();
  }

  void submit() noexcept override {}
  void wake() noexcept override { ::eventfd_write(wakes_.get(), 1); }

  descriptor_watch::pointer watch(int watched, descriptor_observer& observer) override {
    return descriptor_watch::pointer(new epoll_watch(set_.get(), watched, observer));
  }

 private:
  loop_host& host_;
  descriptor set_{::epoll_create1(EPOLL_CLOEXEC)};
  descriptor wakes_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  list<epoll_watch> fired_;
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
