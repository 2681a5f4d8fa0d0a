#include <xfuture/conf/reload.hpp>
#include <xfuture/http/background_runner.hpp>

#include <algorithm>
#include <csignal>
#include <mutex>

#include <xfuture/core.hpp>
#include <xfuture/http/process.hpp>

#include "conf/src/reading.hpp"

namespace xf::conf {
namespace {

/// The routes in force. After a reload that has renamed listeners, it also has the routes that knew the former names.
struct current_routes {
  const http::handler& pick(const http::request& incoming) const {
    const bool is_late = earlier && std::ranges::count(former_names, incoming.listener()) != 0;
    return is_late ? *earlier : latest;
  }

  http::handler latest;
  std::optional<http::handler> earlier = {};
  std::vector<std::string> former_names = {};
};

/// One caller's view of the latest routes. Its lock and its count are its own, so callers share no cache line.
class route_slot {
 public:
  explicit route_slot(const http::handler& app) { set({app}); }

  void set(const current_routes& routes) {
    auto fresh = std::make_shared<const current_routes>(routes);
    const std::lock_guard guard(mutex_);
    routes_.swap(fresh);
  }

  std::shared_ptr<const current_routes> get() const {
    const std::lock_guard guard(mutex_);
    return routes_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const current_routes> routes_;
};

// A reload may drop the hook's reading while it waits.
template <class... Args>
xfuture<void> call_holding(http::hook<const Args&...> kept, const Args&... args) {
  co_await kept(args...);
}

// The program may have a handler of its own.
void outlive_signal(int number) noexcept {
  struct sigaction action{};
  if (::sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) std::signal(number, [](int) {});
}

using reloader = std::function<xfuture<void>()>;

xfuture<void> reload_off_the_loop(reloader reload) {
  xfuture<void> applied;
  co_await xf::blocking([&] { applied = reload(); });
  co_await applied;
}

xfuture<void> obey_signals(signal_set signals, reloader reload, std::string path) {
  for (;;) {
    const int number = co_await signals.next();
    // This comes first, so that a log is rotated even if the file is bad.
    const result<void> reopened = co_await xf::settle(xf::blocking([] { http::reopen_access_logs(); }));
    if (reopened.state() == future_state::failed) log(log_level::error, "not reopened", reopened.error().message());
    if (number != SIGHUP) continue;
    http::announce(http::process_state::reloading);
    const result<void> outcome = co_await xf::settle(reload_off_the_loop(reload));
    http::announce(http::process_state::ready);
    if (outcome) {
      log(log_level::info, "reloaded " + path);
    } else if (outcome.state() == future_state::failed) {
      log(log_level::error, "not reloaded", outcome.error().message());
    }
  }
}

}  // namespace

class reloadable::state {
 public:
  state(std::string_view path, extension extend) : path_(path), extend_(std::move(extend)), latest_(path_, {}) {
    follow_log_options();
    latest_.extend(extend_);
    threads_ = latest_.loaded.options.threads;
    work_.replace(latest_.loaded.options.background);
  }

  static http::server_options options(const std::shared_ptr<state>& self) {
    const std::lock_guard guard(self->mutex_);
    http::server_options given = self->latest_.loaded.options;
    given.control = self->control_;
    // What the reading's own hooks and work have captured must go with it.
    given.on_start = [self](const std::vector<loop_handle>& loops) { return call_holding(self->start(loops), loops); };
    given.on_shutdown = [self] { return call_holding(self->begin_shutdown()); };
    given.background = {http::background([work = self->work_] { return work.run(); })};
    return given;
  }

  std::shared_ptr<route_slot> add_slot() {
    const std::lock_guard guard(mutex_);
    auto slot = std::make_shared<route_slot>(latest_.loaded.app);
    std::erase_if(slots_, [](const std::weak_ptr<route_slot>& each) { return each.expired(); });
    slots_.push_back(slot);
    return slot;
  }

  xfuture<void> reload() {
    const std::lock_guard one_at_a_time(reloading_);
    detail::reading fresh(path_, latest_.kept);
    fresh.extend(extend_);
    // A copy, since `fresh` is about to change places.
    const http::server_options wanted = fresh.loaded.options;
    current_routes routes{fresh.loaded.app};
    routes.former_names = detail::names_given_up(path_, latest_.loaded.options.listeners, wanted.listeners);
    if (!routes.former_names.empty()) routes.earlier = latest_.loaded.app;
    xfuture<void> applied = control_.reconfigure(wanted, [&] { put_in_force(fresh, routes); });

    follow_log_options();
    work_.replace(latest_.loaded.options.background);
    for (const std::function<void()>& update : latest_.updates) update();
    if (wanted.threads != threads_)
      log(log_level::warning, path_, "threads: this change needs an upgrade or a restart");
    return applied;
  }

 private:
  void put_in_force(detail::reading& fresh, const current_routes& routes) {
    const std::lock_guard guard(mutex_);
    // New routes would report that the service is ready again.
    if (is_shutting_down_) throw exception(error_kind::state, path_, "the server is shutting down");
    for (const std::weak_ptr<route_slot>& each : slots_) {
      if (const auto slot = each.lock()) slot->set(routes);
    }
    std::swap(latest_, fresh);
  }

  // These two give the latest hook. The program may have put it in the place of the file's, so they do that one's work.
  http::hook<const std::vector<loop_handle>&> start(const std::vector<loop_handle>& loops) {
    const std::lock_guard guard(mutex_);
    latest_.kept.tasks.watch(loops);
    return latest_.loaded.options.on_start;
  }

  http::hook<> begin_shutdown() {
    const std::lock_guard guard(mutex_);
    is_shutting_down_ = true;
    latest_.loaded.health.set_ready(false);
    return latest_.loaded.options.on_shutdown;
  }

  void follow_log_options() {
    if (!latest_.log && !programs_log_) return;
    const log_options replaced = set_log_options(latest_.log ? *latest_.log : *programs_log_);
    programs_log_ = latest_.log ? std::optional(programs_log_.value_or(replaced)) : std::nullopt;
  }

  const std::string path_;
  const extension extend_;
  std::mutex reloading_;
  std::mutex mutex_;        // never held while a file is read, since loops take it
  detail::reading latest_;  // changed under both locks
  std::size_t threads_ = 1;
  const http::server_control control_;
  const http::background_runner work_;
  std::optional<log_options> programs_log_;  // while the file's options are in force: those from before
  std::vector<std::weak_ptr<route_slot>> slots_;
  bool is_shutting_down_ = false;
};

reloadable::reloadable(std::string_view path, extension extend)
    : state_(std::make_shared<state>(path, std::move(extend))) {}

http::handler reloadable::app() const {
  return [slot = state_->add_slot()](http::request incoming) {
    const std::shared_ptr<const current_routes> routes = slot->get();
    const http::handler& chosen = routes->pick(incoming);
    return chosen(std::move(incoming));
  };
}

http::server_options reloadable::options() const { return state::options(state_); }

void reloadable::reload() const { static_cast<void>(state_->reload()); }

int serve(std::string_view path, extension extend) try {
  // A supervisor may ask for a reload, a rotation or an upgrade before the server is up, or after it is down.
  for (const int number : {SIGHUP, SIGUSR1, SIGUSR2}) outlive_signal(number);
  const reloadable served(path, std::move(extend));
  const reloader reload = [state = served.state_] { return state->reload(); };
  http::server_options options = served.options();
  options.on_start = [&, earlier = options.on_start](const std::vector<loop_handle>& loops) {
    const signal_set signals({SIGHUP, SIGUSR1});
    // It ends when the loop stops.
    static_cast<void>(
        spawn([&, signals] { return obey_signals(signals, reload, std::string(path)); }, {.name = "reload on SIGHUP"}));
    return earlier(loops);
  };
  return http::serve([&] { return served.app(); }, options);
} catch (const std::exception& failure) {
  log(log_level::error, failure.what());
  return 1;
}

}  // namespace xf::conf
