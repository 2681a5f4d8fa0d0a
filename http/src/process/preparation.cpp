#include "http/src/process/preparation.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "core/internal/descriptor.hpp"

namespace xf::http::detail {

// A log whose reader has gone must not end the server. Unlike ignoring, a handler is not passed on to child programs.
void outlive_broken_pipes() noexcept {
  struct sigaction action{};
  if (::sigaction(SIGPIPE, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = [](int) {};
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGPIPE, &action, nullptr);
}

// The usual soft limit is 1,024, for the sake of select(). A hard limit can be a billion, and a child program that
// closes every possible descriptor would then take minutes, so it stops at four for each connection, or else a million.
void raise_descriptor_limit(std::size_t max_connections) noexcept {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  const rlim_t enough = 4 * std::clamp<rlim_t>(max_connections, 1 << 18, 1 << 28);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, enough));
  ::setrlimit(RLIMIT_NOFILE, &limit);

  // Once there are threads, each doubling of the kernel's table of descriptors stops a loop for tens of milliseconds.
  constexpr rlim_t most_prepared = 1 << 16;
  const int highest = static_cast<int>(std::min(limit.rlim_cur, most_prepared)) - 1;
  const xf::detail::descriptor grows_the_table(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, highest));
}

}  // namespace xf::http::detail
