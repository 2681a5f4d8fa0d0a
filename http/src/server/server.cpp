#include <xfuture/http/server.hpp>

#include <csignal>

#include <xfuture/core.hpp>
#include <xfuture/http/process.hpp>

#include "core/internal/log_writer.hpp"
#include "core/internal/platform.hpp"
#include "http/src/process/preparation.hpp"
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

xfuture<void> announce_and_upgrade(server_core& core, std::optional<signal_set> signals) {
  co_await xf::observe(core.started());
  announce(process_state::ready);
  while (signals) {
    co_await signals->next();
    const result<int> outcome = co_await xf::settle(upgrade(core.limits()->upgrade_timeout));
    if (outcome) {
      log(log_level::info, "upgraded", "process " + std::to_string(outcome.value()) + " serves now");
    } else if (outcome.state() == future_state::failed) {
      log(log_level::error, "not upgraded", outcome.error().message());
    }
  }
}

// Resolves at the second signal.
xfuture<void> obey_signals(server_core& core, signal_set& signals, xfuture<void> upgrading) {
  co_await signals.next();
  // Whoever stops the service does not want a new process to be left.
  upgrading.cancel();
  co_await xf::settle(upgrading);
  announce(process_state::stopping);
  core.shut_down();
  co_await signals.next();
  core.ended().cancel();
}

xfuture<void> serve_until_signalled(server_core& core, signal_set& signals, std::optional<signal_set> upgrade_signal,
                                    bool& is_hurried) {
  const xfuture<void> upgrading = announce_and_upgrade(core, upgrade_signal);
  const xfuture<void> obeying = obey_signals(core, signals, upgrading);
  if (co_await xf::settle(core.started())) {
    std::string lines;
    for (const std::string& url : core.urls()) lines += "listening on " + url + '\n';
    xf::detail::print_lines(lines);
  }
  co_await xf::wait(core.ended());
  obeying.cancel();
  upgrading.cancel();
  is_hurried = static_cast<bool>(co_await xf::settle(obeying));
  co_await xf::settle(upgrading);
  co_await core.ended();
}

}  // namespace

server_control::server_control() : link_(std::make_shared<detail::control_link>()) {}

xfuture<void> server_control::reconfigure(const server_options& options,
                                          const std::function<void()>& when_bound) const {
  std::unique_lock guard(link_->mutex);
  const xf::detail::counted<server_core> running = link_->server;
  guard.unlock();
  if (running) return running->reconfigure(options, when_bound);
  detail::checked(options);
  if (when_bound) when_bound();
  return resolved();
}

server::server(const handler& app, const server_options& options)
    : core_(server_core::start({this_loop()}, [app] { return app; }, for_given_loops(options, 1))) {}

server::server(const runtime& workers, const handler& app, const server_options& options)
    : server(workers, options, [app] { return app; }) {}

server::server(const runtime& workers, const server_options& options, detail::handler_maker factory)
    : core_(server_core::start(loops_of(workers), std::move(factory), for_given_loops(options, workers.size()))) {}

server::~server() { core_->ended().cancel(); }

net::address server::local(std::size_t listener) const {
  const auto sites = core_->sites();
  if (listener >= sites.size()) {
    throw exception(error_kind::range, "server::local", "there is no listener " + std::to_string(listener));
  }
  return sites[listener]->local;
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

xfuture<void> server::started() const { return xf::observe(core_->started()); }

xfuture<void> server::ended() const { return xf::observe(core_->ended()); }

int detail::serve(handler_maker factory, const server_options& options) noexcept {
  try {
    if (options.threads == 0 || options.threads > 1024) {
      throw exception(error_kind::argument, "server options", "threads is not from 1 to 1024");
    }
    detail::outlive_broken_pipes();
    xf::detail::platform::spare_address_space();
    detail::raise_descriptor_limit(options.max_connections);
    std::optional<runtime> others;
    if (options.threads > 1) others.emplace(options.threads - 1);
    bool is_hurried = false;
    xf::run([&]() -> xfuture<void> {
      std::vector<loop_handle> loops = others ? loops_of(*others) : std::vector<loop_handle>();
      loops.insert(loops.begin(), this_loop());
      signal_set signals({SIGINT, SIGTERM});
      std::optional<signal_set> upgrade_signal;
      if (options.upgrade_timeout != clock::duration::zero()) upgrade_signal = signal_set({SIGUSR2});
      const auto core = server_core::start(loops, std::move(factory), options, server_core::host::serve);
      co_await serve_until_signalled(*core, signals, upgrade_signal, is_hurried);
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
