#include "http/src/server/server_core.hpp"

#include <xfuture/core.hpp>

#include "core/internal/log_writer.hpp"
#include "http/src/process/preparation.hpp"

namespace xf::http::detail {
namespace {

using xf::detail::counted;

constexpr clock::duration margin_for_the_hook = std::chrono::seconds(1);

std::string url_of(const site& where) {
  return (where.on_connection ? "tcp://" : where.is_secure ? "https://" : "http://") + where.local.text();
}

xfuture<void> retire(std::shared_ptr<open_listener> listener, xfuture<void> accepting) {
  if (accepting.valid()) co_await xf::settle(accepting);
  co_await listener->close();
}

xfuture<void> await_each(std::vector<xfuture<void>> steps) {
  for (const xfuture<void>& each : steps) co_await xf::observe(each);
}

}  // namespace

void retain(server_core& core) noexcept { core.handles_.add(); }

void release(server_core& core) noexcept {
  if (core.handles_.drop()) delete &core;
}

server_core::server_core(const std::vector<loop_handle>& loops, handler_maker factory, const server_options& options,
                         host runs_in)
    : host_(runs_in),
      on_start_(options.on_start),
      on_shutdown_(options.on_shutdown),
      background_(options.background.empty() ? std::nullopt : std::optional(background_runner(options.background))),
      control_(options.control ? options.control->link_ : nullptr),
      factory_(std::move(factory)),
      limits_(std::make_shared<const server_options>(limits_of(options))) {
  if (!factory_) refuse_empty_callable("server");
  for (const loop_handle& loop : loops)
    workers_.emplace_back(loop, *limits_, workers_.empty() ? nullptr : &workers_.front());
}

counted<server_core> server_core::start(const std::vector<loop_handle>& loops, handler_maker factory,
                                        const server_options& options, host runs_in) {
  auto core = counted<server_core>::adopt(new server_core(loops, std::move(factory), options, runs_in));
  core->follow(core->plan(options));
  // A loop that is stopping drops the task, and then only this lets go of what the server holds.
  retain(*core);
  std::unique_ptr<server_core, leaver> running(&*core);
  join_upgrades(*core);
  if (core->control_) {
    const std::lock_guard guard(core->control_->mutex);
    core->control_->server = core;
  }
  core->ended_ = loops.front().spawn([held = std::move(running)] { return held->run(); }, {.name = "http server"});
  return core;
}

void server_core::leaver::operator()(server_core* core) const noexcept {
  core->leave();
  release(*core);
}

std::vector<std::shared_ptr<const site>> server_core::sites() const {
  const std::lock_guard guard(mutex_);
  std::vector<std::shared_ptr<const site>> all;
  all.reserve(listeners_.size());
  for (const std::shared_ptr<open_listener>& each : listeners_) all.push_back(each->where());
  return all;
}

std::vector<std::string> server_core::urls() const {
  std::vector<std::string> all;
  for (const std::shared_ptr<const site>& each : sites()) all.push_back(url_of(*each));
  return all;
}

std::shared_ptr<const server_options> server_core::limits() const noexcept {
  const std::lock_guard guard(mutex_);
  return limits_;
}

void server_core::shut_down() const {
  const std::shared_ptr<const server_options> now = limits();
  const clock::time_point serving_until = clock::after(now->shutdown_delay);
  shut_down(serving_until + std::min(now->shutdown_timeout, clock::never - serving_until));
}

std::vector<planned_listener> server_core::plan(const server_options& options) {
  for (const endpoint& each : options.listeners) {
    if (each.listener.valid()) worker_of(each.listener);
  }
  const xf::detail::loop_core& first = workers_.front().loop();
  const bool is_simulated = workers_.size() == 1 && first.is_current() && first.network != nullptr;
  return plan_listeners(options, listeners_, leaving_, is_simulated);
}

// Returns the futures of the listeners that close.
std::vector<xfuture<void>> server_core::follow(const std::vector<planned_listener>& planned) {
  listener_list next;
  std::vector<xfuture<void>> closing;
  next.reserve(planned.size());
  closing.reserve(listeners_.size());
  leaving_.reserve(leaving_.size() + listeners_.size());
  std::erase_if(leaving_, [](const auto& each) { return each->retiring.done(); });
  for (const planned_listener& each : planned) {
    each.listener->set_site(each.where);
    next.push_back(each.listener);
  }
  for (const std::shared_ptr<open_listener>& each : std::exchange(listeners_, std::move(next))) {
    if (std::ranges::find(listeners_, each) != listeners_.end()) continue;
    each->stop();
    each->retiring = home().spawn([each, accepting = each->accepting] { return retire(each, accepting); });
    leaving_.push_back(each);
    closing.push_back(each->retiring);
  }
  for (const std::shared_ptr<open_listener>& each : listeners_) {
    if (!is_accepting_ || each->accepting.valid()) continue;
    begin_accepting(each);
    if (host_ == host::serve) xf::detail::print_lines("listening on " + url_of(*each->where()) + '\n');
  }
  return closing;
}

xfuture<void> server_core::reconfigure(const server_options& options, const std::function<void()>& when_bound) {
  const auto limits = std::make_shared<const server_options>(limits_of(options));
  std::unique_lock guard(mutex_);
  if (is_frozen_ || deadline_.future.done() || is_upgrading()) {
    throw exception(error_kind::state, "reconfigure",
                    is_upgrading() ? "an upgrade is under way" : "the server is shutting down");
  }
  if (host_ == host::serve) raise_descriptor_limit(limits->max_connections);
  const std::vector<planned_listener> planned = plan(options);
  const bool keeps_pid_file = pid_file_ && !limits->pid_file.empty() && pid_file_->is_at(limits->pid_file);
  std::unique_ptr<pid_file> named;
  if (is_accepting_ && !keeps_pid_file && !limits->pid_file.empty())
    named = std::make_unique<pid_file>(limits->pid_file);
  std::vector<std::shared_ptr<const site_name>> dismissed;
  for (const std::shared_ptr<open_listener>& each : listeners_) {
    const std::shared_ptr<const site_name> name = each->where()->name;
    const auto has_it = [&](const planned_listener& next) { return next.where->name == name; };
    if (std::ranges::none_of(planned, has_it)) dismissed.push_back(name);
  }
  if (when_bound) when_bound();
  // New routes may go by new names, so nothing comes between the two.
  for (const planned_listener& each : planned) each.where->name->set(each.name);

  limits_ = limits;
  if (!keeps_pid_file) pid_file_ = std::move(named);
  std::vector<xfuture<void>> steps;
  steps.reserve(workers_.size());
  for (worker& each : workers_) {
    steps.push_back(each.handle().spawn([alive = counted<server_core>(this), &each, limits, dismissed] {
      each.set_limits(*limits);
      for (const std::shared_ptr<const site_name>& name : dismissed) each.dismiss(name);
      return resolved();
    }));
  }
  for (xfuture<void>& each : follow(planned)) steps.push_back(std::move(each));
  guard.unlock();
  return home().spawn([all = std::move(steps)] { return await_each(all); }, {.name = "reconfigure"});
}

bool server_core::offer_sockets(std::vector<handed_socket>& into) {
  const std::lock_guard guard(mutex_);
  if (is_frozen_ || deadline_.future.done()) return false;
  for (const std::shared_ptr<open_listener>& each : listeners_) {
    if (!each->is_given()) into.push_back({each->copy_of_socket(), each->key()});
  }
  return true;
}

void server_core::give_way() noexcept {
  std::unique_lock guard(mutex_);
  for (const std::shared_ptr<open_listener>& each : listeners_) each->keep_file();
  is_frozen_ = true;
  const clock::time_point deadline = clock::after(limits_->shutdown_timeout);
  guard.unlock();
  has_given_way_ = true;
  shut_down(deadline);
}

void server_core::carry_on() {
  const std::lock_guard guard(mutex_);
  if (pid_file_) pid_file_->write();
}

xfuture<void> server_core::run() {
  std::vector<xfuture<void>> running;
  xfuture<void> beside;
  std::optional<xf::error> failure;
  try {
    co_await start_workers(running);
    if (on_start_) co_await run_start_hook();
    if (background_) beside = background_->run();
    open_doors();
    const clock::time_point deadline = co_await xf::observe(deadline_.future);
    co_await wind_down(running, deadline);
  } catch (...) {
    failure = xf::detail::current_error();
  }
  freeze();
  for (const xfuture<void>& each : running) each.cancel();
  for (const std::shared_ptr<open_listener>& each : listeners_) each->accepting.cancel();
  for (const std::shared_ptr<open_listener>& each : leaving_) {
    co_await xf::settle(each->retiring);
    if (each->accepting.valid()) co_await xf::settle(each->accepting);
  }
  const auto note = [&](const result<void>& outcome) {
    if (outcome.state() == future_state::failed) failure = outcome.error();
  };
  for (const std::shared_ptr<open_listener>& each : listeners_) {
    if (each->accepting.valid()) note(co_await xf::settle(each->accepting));
    try {
      note(co_await xf::settle(each->close()));
    } catch (const std::bad_alloc&) {
      failure = xf::error::out_of_memory();
    }
  }
  for (const xfuture<void>& each : running) note(co_await xf::settle(each));
  // It outlasts the requests, which may hand it work or wait for it.
  if (beside.valid()) {
    beside.cancel();
    note(co_await xf::settle(beside));
  }
  factory_.reset();
  leave();
  started_.promise.close();
  if (failure && !failure->is(error_kind::cancelled)) failure->raise();
}

xfuture<void> server_core::start_workers(std::vector<xfuture<void>>& running) {
  running.reserve(workers_.size());
  for (worker& each : workers_) {
    auto [promise, has_handler] = make_promise<void>();
    running.push_back(each.handle().spawn(
        [this, &each, made = std::move(promise)] {
          const handler app = [this] {
            const std::lock_guard guard(factory_mutex_);
            return factory_();
          }();
          xfuture<void> working = each.run(app, drain_signal_.future);
          if (working.state() != future_state::failed) made.resolve();
          return working;
        },
        {.name = "http worker"}));
    co_await xf::observe(has_handler);
  }
}

xfuture<void> server_core::run_start_hook() {
  std::vector<loop_handle> loops;
  loops.reserve(workers_.size());
  for (const worker& each : workers_) loops.push_back(each.handle());
  const xfuture<void> starting = on_start_(loops);
  const xfuture<void> interruption =
      xf::observe(deadline_.future).then([hook = starting.canceller()](clock::time_point) { hook.cancel(); });
  const result<void> outcome = co_await xf::settle(starting);
  interruption.cancel();
  if (!outcome) outcome.error().raise();
}

xfuture<void> server_core::run_shutdown_hook(clock::time_point deadline) {
  try {
    co_await xf::timeout(on_shutdown_(), deadline);
  } catch (...) {
    const xf::error failure = xf::detail::current_error();
    if (!failure.is(error_kind::cancelled))
      log(log_level::error, "a server's on_shutdown hook threw", failure.message());
  }
}

void server_core::open_doors() {
  std::unique_lock guard(mutex_);
  if (!limits_->pid_file.empty()) pid_file_ = std::make_unique<pid_file>(limits_->pid_file);
  is_accepting_ = true;
  for (const std::shared_ptr<open_listener>& each : listeners_) begin_accepting(each);
  guard.unlock();
  started_.promise.resolve();
}

xfuture<void> server_core::wind_down(const std::vector<xfuture<void>>& running, clock::time_point deadline) {
  freeze();
  const bool has_successor = has_given_way_;
  if (!has_successor && on_shutdown_) co_await run_shutdown_hook(deadline);
  if (!has_successor && limits_->shutdown_delay > clock::duration::zero()) {
    co_await xf::sleep_until(std::min(clock::after(limits_->shutdown_delay), deadline));
  }
  for (const std::shared_ptr<open_listener>& each : listeners_) each->stop();
  for (const std::shared_ptr<open_listener>& each : listeners_) {
    co_await xf::wait(each->accepting, deadline);
    static_cast<void>(each->close());
  }
  for (worker& each : workers_) each.set_has_successor(has_successor);
  drain_signal_.promise.resolve();

  // The service goes on, so no request may find a readiness check that the hook has failed.
  if (has_successor && on_shutdown_) {
    const clock::time_point after_grace =
        std::min(clock::after(worker::grace_period + margin_for_the_hook), deadline - margin_for_the_hook);
    for (const xfuture<void>& each : running) co_await xf::wait(each, after_grace);
    co_await run_shutdown_hook(deadline);
  }
  for (const xfuture<void>& each : running) co_await xf::wait(each, deadline);
}

void server_core::freeze() noexcept {
  const std::lock_guard guard(mutex_);
  is_frozen_ = true;
}

void server_core::leave() noexcept {
  freeze();
  leave_upgrades(*this);
  pid_file_.reset();
  for (const std::shared_ptr<open_listener>& each : listeners_) each->let_go();
  for (const std::shared_ptr<open_listener>& each : leaving_) each->let_go();
  if (!control_) return;
  const std::lock_guard guard(control_->mutex);
  if (control_->server && &*control_->server == this) control_->server = {};
}

}  // namespace xf::http::detail
