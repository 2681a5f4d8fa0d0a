#pragma once

#include <csignal>
#include <ctime>

namespace xf::net::detail {

/// For a write that cannot be given MSG_NOSIGNAL. `write` returns whether it may have raised the signal.
template <class Write>
void without_sigpipe(Write write) noexcept {
  sigset_t broken_pipe;
  sigset_t earlier;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &earlier);
  const timespec no_wait{};
  if (write()) sigtimedwait(&broken_pipe, nullptr, &no_wait);
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

}  // namespace xf::net::detail
