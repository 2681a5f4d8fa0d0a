// The server that owns its process: signals, upgrades and the exit status.
#include <csignal>

#include <xfuture/core.hpp>
#include <xfuture/http/process.hpp>

#include "core/internal/log_writer.hpp"
#include "core/internal/platform.hpp"
#include "http/internal/construction.hpp"
#include "http/src/process/preparation.hpp"
#include "http/src/server/server_core.hpp"

namespace xf::http::detail {
namespace {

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

int serve(handler_maker factory, const server_options& options) noexcept {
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

}  // namespace xf::http::detail

int xf::http::serve(const handler& app, const server_options& options) {
  return detail::serve([app] { return app; }, options);
}
