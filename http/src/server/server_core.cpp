#include "http/src/server/server_core.hpp"

#include <list>

#include <xfuture/core.hpp>

#include "http/src/server/activation.hpp"
#include "net/internal/listener_core.hpp"

namespace xf::http::detail {
namespace {

using net::detail::connected_socket;
using net::detail::listening_socket;
using xf::detail::counted;

constexpr int most_accepts_in_a_turn = 64;
// More than a backlog holds, and yet an end to clients that connect as fast as they are accepted.
constexpr int most_accepts_at_the_end = 1 << 16;
constexpr clock::duration pause_after_a_failure = std::chrono::milliseconds(50);
constexpr std::string_view default_address = "127.0.0.1:8080";

std::vector<endpoint> endpoints_of(const server_options& options) {
  std::vector<endpoint> all = options.listeners;
  if (all.empty() || !options.listen.empty()) {
    all.insert(all.begin(), {options.listen.empty() ? std::string(default_address) : options.listen, options.tls});
  }
  return all;
}

/// `stays_here` says that this thread's loop is the server's only one, so that no connection has to move.
void open(const endpoint& where, const server_options& options, bool stays_here, std::vector<connection_source>& into) {
  if (where.listener.valid()) {
    into.emplace_back(where.listener);
  } else if (where.descriptor >= 0) {
    into.emplace_back(listening_socket(xf::detail::descriptor(where.descriptor)));
  } else if (where.address.starts_with(activation_prefix)) {
    for (auto& each : activated_sockets(where.address.substr(activation_prefix.size()))) {
      into.emplace_back(listening_socket(std::move(each)));
    }
  } else if (stays_here) {
    into.emplace_back(net::listen(where.address, {.stream = {.write_timeout = options.write_timeout}}));
  } else {
    into.emplace_back(listening_socket(net::address::parse(where.address), {}));
  }
}

site site_of(const connection_source& source, const endpoint& where) {
  const auto* const listener = std::get_if<net::listener>(&source);
  const bool does_tls = listener != nullptr && xf::detail::access::core_of(*listener)->is_secure();
  return {std::visit([](const auto& each) -> net::address { return each.local(); }, source),
          where.tls,
          where.proxy_protocol_from,
          where.tls || does_tls,
          std::make_shared<site_name>(where.name),
          where.on_connection};
}

/// A listener may take a while to close, so that is added to `closing`.
void close_all(std::vector<connection_source>& sources, std::vector<xfuture<void>>& closing) {
  for (const connection_source& each : std::exchange(sources, {})) {
    if (const auto* listener = std::get_if<net::listener>(&each)) closing.push_back(listener->close());
  }
}

// The server must not keep a listener alive once it has ended.
server_options without_listeners(server_options options) {
  options.listeners.clear();
  return options;
}

}  // namespace

server_options checked(const server_options& options) {
  const auto require_positive = [](auto value, std::string_view name) {
    if (value <= decltype(value){}) {
      throw exception(error_kind::argument, "server options", std::string(name) + " is not positive");
    }
  };
  require_positive(options.max_head, "max_head");
  require_positive(options.max_target, "max_target");
  require_positive(options.max_buffered_body, "max_buffered_body");
  require_positive(options.max_body, "max_body");
  require_positive(options.max_parsed_json, "max_parsed_json");
  require_positive(options.max_json_depth, "max_json_depth");
  require_positive(options.max_form_parts, "max_form_parts");
  require_positive(options.max_decoded_body, "max_decoded_body");
  require_positive(options.max_connections, "max_connections");
  require_positive(options.max_streams, "max_streams");
  require_positive(options.handshake_timeout, "handshake_timeout");
  require_positive(options.head_timeout, "head_timeout");
  require_positive(options.body_timeout, "body_timeout");
  require_positive(options.write_timeout, "write_timeout");
  require_positive(options.idle_timeout, "idle_timeout");
  if (options.tls && options.listen.empty() && !options.listeners.empty()) {
    throw exception(error_kind::argument, "server options", "tls is only for listen: give each of listeners its own");
  }
  return options;
}

class server_core::socket_acceptor final : private net::detail::accept_observer {
 public:
  socket_acceptor(server_core& server, listening_socket socket, const site& where)
      : server_(server), site_(where), acceptor_(server.workers_.front().loop(), std::move(socket), *this) {
    acceptor_.await();
  }

  void accept(int most) noexcept {
    for (int count = 0; count < most; ++count) {
      std::optional<connected_socket> accepted = acceptor_.try_accept();
      if (!accepted) break;
      server_.admit(std::move(*accepted), site_);
    }
  }

 private:
  void on_acceptable() noexcept override {
    accept(most_accepts_in_a_turn);
    acceptor_.await();
  }

  server_core& server_;
  const site& site_;
  net::detail::acceptor acceptor_;
};

/// Waits in a listener's queue, on the loop of both. It needs no memory, so that it outlasts a shortage.
class server_core::listener_acceptor final : private net::detail::listener_waiter,
                                             private xf::detail::work,
                                             private xf::detail::coarse_timer {
 public:
  listener_acceptor(net::detail::listener_core& source, worker& target, const site& where) noexcept
      : work([](work& self) noexcept { static_cast<listener_acceptor&>(self).resume(); }),
        coarse_timer([](coarse_timer& self) noexcept { static_cast<listener_acceptor&>(self).resume(); }),
        source_(source),
        target_(target),
        site_(where) {
    resume();
  }
  ~listener_acceptor() {
    listener_waiter::unlink();
    work::unlink();
  }

  void accept_backlog() noexcept {
    listener_waiter::unlink();
    left_ = most_accepts_at_the_end;
    source_.add(*this);
  }

 private:
  void resume() noexcept {
    left_ = most_accepts_in_a_turn;
    source_.add(*this);
  }

  void serve(net::stream& next) noexcept override {
    if (!next.valid()) return listener_waiter::unlink();
    target_.expect_connection();
    target_.adopt(std::move(next), site_);
    if (--left_ != 0) return;
    listener_waiter::unlink();
    target_.loop().defer(*this);
  }

  void give_up(const xf::error& why) noexcept override {
    listener_waiter::unlink();
    target_.loop().arm(*this, pause_after_a_failure);
    log(log_level::error, "cannot accept a connection", why.message());
  }

  net::detail::listener_core& source_;
  worker& target_;
  const site& site_;
  int left_ = 0;
};

struct server_core::handoff final : xf::detail::work, xf::detail::pooled {
  handoff(server_core& owner, worker& chosen, connected_socket&& socket, const site& origin) noexcept
      : work(arrive), server(&owner), target(chosen), accepted(std::move(socket)), where(origin) {}

  static void arrive(work& item) noexcept {
    const std::unique_ptr<handoff> self(static_cast<handoff*>(&item));
    self->target.adopt(std::move(self->accepted), self->where);
  }

  counted<server_core> server;
  worker& target;
  connected_socket accepted;
  const site& where;
};

void retain(server_core& core) noexcept { core.handles_.add(); }

void release(server_core& core) noexcept {
  if (core.handles_.drop()) delete &core;
}

server_core::server_core(const std::vector<loop_handle>& loops, handler_maker factory, const server_options& options)
    : options_(without_listeners(checked(options))), background_(options.background), factory_(std::move(factory)) {
  if (!factory_) refuse_empty_callable("server");
  for (const loop_handle& loop : loops)
    workers_.emplace_back(loop, options_, workers_.empty() ? nullptr : &workers_.front());
}

counted<server_core> server_core::start(const std::vector<loop_handle>& loops, handler_maker factory,
                                        const server_options& options) {
  auto core = counted<server_core>::adopt(new server_core(loops, std::move(factory), options));
  const bool stays_here = loops.size() == 1 && core->workers_.front().loop().is_current();
  std::vector<connection_source> sources;
  for (const endpoint& each : endpoints_of(options)) {
    if (each.listener.valid()) core->worker_of(each.listener);
    open(each, options, stays_here, sources);
    while (core->sites_.size() < sources.size()) core->sites_.push_back(site_of(sources[core->sites_.size()], each));
  }
  core->ended_ = loops.front().spawn(
      [core, bound = std::move(sources)]() mutable { return core->run(std::move(bound)); }, {.name = "http server"});
  return core;
}

std::vector<std::string> server_core::urls() const {
  std::vector<std::string> all;
  all.reserve(sites_.size());
  for (const site& each : sites_) {
    all.push_back((each.on_connection ? "tcp://" : each.is_secure ? "https://" : "http://") + each.local.text());
  }
  return all;
}

void server_core::shut_down() const {
  const clock::time_point serving_until = clock::after(options_.shutdown_delay);
  shut_down(serving_until + std::min(options_.shutdown_timeout, clock::never - serving_until));
}

xfuture<void> server_core::run(std::vector<connection_source> sources) {
  std::vector<xfuture<void>> running;
  xfuture<void> beside;
  std::optional<xf::error> failure;
  try {
    co_await start_workers(running);
    if (options_.on_start) co_await run_start_hook();
    if (!options_.background.empty()) beside = background_.run();
    const clock::time_point deadline = co_await accept_until_shutdown(sources, running);
    drain_signal_.promise.resolve();
    for (const xfuture<void>& each : running) co_await xf::wait(each, deadline);
  } catch (...) {
    failure = xf::detail::current_error();
  }
  for (const xfuture<void>& each : running) each.cancel();
  try {
    close_all(sources, running);
  } catch (const std::bad_alloc&) {
    failure = xf::error::out_of_memory();
  }
  for (const xfuture<void>& each : running) {
    const result<void> outcome = co_await xf::settle(each);
    if (outcome.state() == future_state::failed) failure = outcome.error();
  }
  // It outlasts the requests, which may hand it work or wait for it.
  if (beside.valid()) {
    beside.cancel();
    const result<void> outcome = co_await xf::settle(beside);
    if (outcome.state() == future_state::failed) failure = outcome.error();
  }
  factory_.reset();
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
  const xfuture<void> starting = options_.on_start(loops);
  const xfuture<void> interruption =
      xf::observe(deadline_.future).then([hook = starting.canceller()](clock::time_point) { hook.cancel(); });
  const result<void> outcome = co_await xf::settle(starting);
  interruption.cancel();
  if (!outcome) outcome.error().raise();
}

xfuture<void> server_core::run_shutdown_hook(clock::time_point deadline) {
  try {
    co_await xf::timeout(options_.on_shutdown(), deadline);
  } catch (...) {
    const xf::error failure = xf::detail::current_error();
    if (!failure.is(error_kind::cancelled))
      log(log_level::error, "a server's on_shutdown hook threw", failure.message());
  }
}

xfuture<clock::time_point> server_core::accept_until_shutdown(std::vector<connection_source>& sources,
                                                              std::vector<xfuture<void>>& running) {
  std::list<socket_acceptor> acceptors;
  const std::size_t first_accepting = running.size();
  running.reserve(running.size() + sources.size());
  for (std::size_t index = 0; index < sources.size(); ++index) {
    const site& where = sites_[index];
    if (const auto* listener = std::get_if<net::listener>(&sources[index])) {
      worker& target = worker_of(*listener);
      running.push_back(target.handle().spawn(
          [this, source = *listener, &target, &where] { return accept_from(source, target, where); },
          {.name = "http listener"}));
    } else {
      acceptors.emplace_back(*this, std::get<listening_socket>(std::move(sources[index])), where);
    }
  }
  started_.promise.resolve();

  const clock::time_point deadline = co_await xf::observe(deadline_.future);
  if (options_.on_shutdown) co_await run_shutdown_hook(deadline);
  if (options_.shutdown_delay > clock::duration::zero()) {
    co_await xf::sleep_until(std::min(clock::after(options_.shutdown_delay), deadline));
  }
  // To their clients those in the backlog are connected, and closing the socket would reset them.
  for (; !acceptors.empty(); acceptors.pop_front()) acceptors.front().accept(most_accepts_at_the_end);
  stop_accepting_.promise.resolve();
  for (std::size_t index = first_accepting; index < running.size(); ++index)
    co_await xf::wait(running[index], deadline);
  close_all(sources, running);
  co_return deadline;
}

worker& server_core::worker_of(const net::listener& source) {
  for (worker& each : workers_) {
    if (&each.loop() == &xf::detail::access::core_of(source)->loop()) return each;
  }
  throw exception(error_kind::argument, "serve on " + source.local().text(),
                  "the listener is on none of the server's loops");
}

xfuture<void> server_core::accept_from(net::listener source, worker& target, const site& where) {
  listener_acceptor acceptor(*xf::detail::access::core_of(source), target, where);
  if (co_await xf::wait(stop_accepting_.future) == wait_status::ok) acceptor.accept_backlog();
}

void server_core::admit(connected_socket accepted, const site& where) noexcept {
  worker* chosen = nullptr;
  last_chosen_ = (last_chosen_ + 1) % workers_.size();
  // When it is full, each loop has its turn to make room, since the least loaded one may have no idle connection.
  const std::size_t candidates = workers_.front().server_is_full() ? 1 : workers_.size();
  for (std::size_t offset = 0; offset < candidates; ++offset) {
    worker& each = workers_[(last_chosen_ + offset) % workers_.size()];
    if (chosen == nullptr || each.load() < chosen->load()) chosen = &each;
  }

  chosen->expect_connection();
  if (chosen->loop().is_current()) return chosen->adopt(std::move(accepted), where);
  try {
    auto moving = std::make_unique<handoff>(*this, *chosen, std::move(accepted), where);
    if (chosen->loop().post(*moving)) return static_cast<void>(moving.release());
  } catch (const std::bad_alloc&) {
    log(log_level::error, "a connection was dropped", "out of memory");
  }
  chosen->forget_connection();
}

}  // namespace xf::http::detail
