#include <xfuture/http/server.hpp>

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <xfuture/core.hpp>

#include "core/internal/log_writer.hpp"
#include "core/internal/platform.hpp"
#include "http/src/server/server_core.hpp"

namespace xf::http {
namespace {

using detail::server_core;

std::vector<loop_handle> loops_of(const runtime& workers) {
  std::vector<loop_handle> loops;
  loops.reserve(workers.size());
  for (std::size_t index = 0; index < workers.size(); ++index) loops.push_back(workers.at(index));
  return loops;
}

server_options for_given_loops(const server_options& options, std::size_t loops) {
  if (options.threads != 1 && options.threads != loops) {
    throw exception(error_kind::argument, "server options",
                    "threads is for http::serve: give an http::server an xf::runtime of that size instead");
  }
  return options;
}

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

// Resolves at the second signal.
xfuture<void> obey_signals(server_core& core, signal_set& signals) {
  co_await signals.next();
  core.shut_down();
  co_await signals.next();
  core.ended().cancel();
}

xfuture<void> serve_until_signalled(server_core& core, signal_set& signals, bool& is_hurried) {
  const xfuture<void> obeying = obey_signals(core, signals);
  if (co_await xf::settle(core.started())) {
    std::string lines;
    for (const std::string& url : core.urls()) lines += "listening on " + url + '\n';
    xf::detail::print_lines(lines);
  }
  co_await xf::wait(core.ended());
  obeying.cancel();
  is_hurried = static_cast<bool>(co_await xf::settle(obeying));
  co_await core.ended();
}

}  // namespace

server::server(const handler& app, const server_options& options)
    : core_(server_core::start({this_loop()}, [app] { return app; }, for_given_loops(options, 1))) {}

server::server(const runtime& workers, const handler& app, const server_options& options)
    : server(workers, options, [app] { return app; }) {}

server::server(const runtime& workers, const server_options& options, detail::handler_maker factory)
    : core_(server_core::start(loops_of(workers), std::move(factory), for_given_loops(options, workers.size()))) {}

server::~server() { core_->ended().cancel(); }

net::address server::local(std::size_t listener) const {
  if (listener >= core_->sites().size()) {
    throw exception(error_kind::range, "server::local", "there is no listener " + std::to_string(listener));
  }
  return core_->sites()[listener].local;
}

std::vector<std::string> server::urls() const { return core_->urls(); }

xfuture<void> server::shutdown(clock::time_point deadline) const {
  core_->shut_down(deadline);
  return core_->ended();
}

xfuture<void> server::shutdown() const {
  core_->shut_down();
  return core_->ended();
}

xfuture<void> server::ended() const { return xf::observe(core_->ended()); }

int detail::serve(handler_maker factory, const server_options& options) noexcept {
  try {
    if (options.threads == 0 || options.threads > 1024) {
      throw exception(error_kind::argument, "server options", "threads is not from 1 to 1024");
    }
    outlive_broken_pipes();
    xf::detail::platform::spare_address_space();
    raise_descriptor_limit(options.max_connections);
    std::optional<runtime> others;
    if (options.threads > 1) others.emplace(options.threads - 1);
    bool is_hurried = false;
    xf::run([&]() -> xfuture<void> {
      std::vector<loop_handle> loops = others ? loops_of(*others) : std::vector<loop_handle>();
      loops.insert(loops.begin(), this_loop());
      signal_set signals({SIGINT, SIGTERM});
      const auto core = server_core::start(loops, std::move(factory), options);
      co_await serve_until_signalled(*core, signals, is_hurried);
    });
    others.reset();
    is_hurried ? xf::detail::flush_logs_in_a_hurry() : flush_logs();
    return 0;
  } catch (...) {
    log(log_level::error, xf::detail::current_error().message());
    return 1;
  }
}

}  // namespace xf::http
