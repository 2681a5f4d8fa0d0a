#include "net/internal/acceptor.hpp"

#include <poll.h>

#include <cerrno>
#include <new>

#include <xfuture/core/log.hpp>

#include "net/internal/native_address.hpp"
#include "net/internal/platform.hpp"

namespace xf::net::detail {
namespace {

constexpr clock::duration back_off_time = std::chrono::milliseconds(50);
constexpr clock::duration time_between_warnings = std::chrono::seconds(10);

// These belong to one connection that has already gone, so the next may be fine.
bool affects_one_connection(int errno_value) noexcept {
  return errno_value == ECONNABORTED || errno_value == EINTR || errno_value == EPROTO;
}

}  // namespace

acceptor::acceptor(loop_core& owner, listening_socket socket, accept_observer& observer)
    : coarse_timer([](coarse_timer& self) noexcept { static_cast<acceptor&>(self).observer_.on_acceptable(); }),
      loop_(owner),
      observer_(observer),
      socket_(std::move(socket)),
      watch_(owner.poller().watch(socket_.get(), *this)) {
  owner.add(static_cast<loop_resource&>(*this));
}

std::optional<connected_socket> acceptor::try_accept() noexcept {
  // An accept that finds nothing makes a socket and destroys it again, which costs many times as much as asking.
  pollfd waiting{.fd = socket_.get(), .events = POLLIN};
  if (std::exchange(has_just_accepted_, false) && ::poll(&waiting, 1, 0) == 0) return std::nullopt;
  for (;;) {
    native_address peer;
    descriptor accepted = platform::accept(socket_.get(), peer);
    const int number = errno;
    if (accepted) {
      has_just_accepted_ = true;
      try {
        return connected_socket{std::move(accepted), peer.to_address()};
      } catch (const std::bad_alloc&) {
        back_off(ENOMEM);
        return std::nullopt;
      }
    }
    if (affects_one_connection(number)) continue;
    if (number != EAGAIN) back_off(number);
    return std::nullopt;
  }
}

// The socket stays readable meanwhile, so waiting for it would spin.
void acceptor::back_off(int errno_value) noexcept {
  if (!armed()) loop_.arm(*this, back_off_time);
  if (loop_.now() < quiet_until_) return;
  quiet_until_ = loop_.now() + time_between_warnings;
  log(log_level::warning, "new connections must wait", error_at("accept on", local(), errno_value).message());
}

void acceptor::await() noexcept {
  if (!armed()) watch_->await(xf::detail::readiness::readable);
}

void acceptor::on_ready(xf::detail::readiness /*condition*/) noexcept { observer_.on_acceptable(); }

}  // namespace xf::net::detail
