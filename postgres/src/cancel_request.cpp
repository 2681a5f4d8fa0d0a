#include "postgres/src/cancel_request.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <memory>
#include <system_error>
#include <thread>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/readiness.hpp>

// libpq 15 keeps the key of a cancel request to itself, and `PQcancel` blocks for as long as the server is silent. On
// the blocking pool that would hold up the loop's stop, so each request has a thread that nobody has to wait for.
namespace xf::postgres::detail {
namespace {

class cancel_request {
 public:
  cancel_request(PGconn* server, permit place) : key_(PQgetCancel(server)), place_(std::move(place)) {
    if (::pipe(ends_.data()) != 0) ends_ = {-1, -1};
    for (const int end : ends_) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  }
  cancel_request(const cancel_request&) = delete;
  cancel_request& operator=(const cancel_request&) = delete;
  ~cancel_request() {
    PQfreeCancel(key_);
    for (const int end : ends_) {
      if (end >= 0) ::close(end);
    }
  }

  bool can_be_sent() const noexcept { return key_ != nullptr && place_ && ends_[0] >= 0; }
  /// Becomes readable when `send` is done.
  int descriptor() const noexcept { return ends_[0]; }
  bool has_arrived() const noexcept { return arrived_.load(); }

  // It returns once the server has signalled the statement's process and closed the request's connection.
  void send() noexcept {
    std::array<char, 256> reason{};
    arrived_.store(PQcancel(key_, reason.data(), static_cast<int>(reason.size())) == 1);
    place_.release();  // before the waiter hears, since its next request may come before this thread runs again
    [[maybe_unused]] const ssize_t written = ::write(ends_[1], "", 1);
  }

 private:
  PGcancel* const key_;
  permit place_;
  std::array<int, 2> ends_{};
  std::atomic<bool> arrived_{false};
};

}  // namespace

xfuture<bool> send_cancel_request(PGconn* server, semaphore threads, clock::duration limit) {
  const auto request = std::make_shared<cancel_request>(server, threads.try_acquire());
  if (!request->can_be_sent()) co_return false;
  try {
    std::thread([request] { request->send(); }).detach();
  } catch (const std::system_error&) {
    co_return false;
  }
  co_await wait_for_descriptor(request->descriptor(), io_events::readable, limit);
  co_return request->has_arrived();
}

}  // namespace xf::postgres::detail
