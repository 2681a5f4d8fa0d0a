#include "http/src/server/server_core.hpp"

#include <list>

#include <xfuture/core.hpp>

#include "http/src/server/activation.hpp"

namespace xf::http::detail {
namespace {

using net::detail::connected_socket;
using net::detail::listening_socket;
using xf::detail::counted;

constexpr int most_accepts_in_a_turn = 64;
// More than a backlog holds, and yet an end to clients that connect as fast as they are accepted.
constexpr int most_accepts_at_the_end = 1 << 16;
constexpr std::string_view default_address = "127.0.0.1:8080";
constexpr std::string_view too_busy =
    "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

void check(const server_options& options) {
  const auto require_positive = [](auto value, std::string_view name) {
    if (value <= decltype(value){}) {
      throw exception(error_kind::argument, "server options", std::string(name) + " is not positive");
    }
  };
  require_positive(options.max_head, "max_head");
  require_positive(options.max_target, "max_target");
  require_positive(options.max_buffered_body, "max_buffered_body");
  require_positive(options.max_body, "max_body");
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
}

std::vector<endpoint> endpoints_of(const server_options& options) {
  std::vector<endpoint> all = options.listeners;
  if (all.empty() || !options.listen.empty()) {
    all.insert(all.begin(), {options.listen.empty() ? std::string(default_address) : options.listen, options.tls});
  }
  return all;
}

void open(const endpoint& where, xf::detail::simulated_network* network, std::vector<listening_socket>& into) {
  if (where.descriptor >= 0) {
    into.emplace_back(xf::detail::descriptor(where.descriptor));
  } else if (where.address.starts_with(activation_prefix)) {
    for (auto& each : activated_sockets(where.address.substr(activation_prefix.size())))
      into.emplace_back(std::move(each));
  } else {
    into.emplace_back(net::address::parse(where.address), net::listen_options(), network);
  }
}

}  // namespace

server_options checked(const server_options& options) {
  check(options);
  return options;
}

class server_core::entrance final : private net::detail::accept_observer {
 public:
  entrance(server_core& server, listening_socket socket, const site& where)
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
    : options_(options), factory_(std::move(factory)) {
  if (!factory_) refuse_empty_callable("server");
  check(options);
  for (const loop_handle& loop : loops) workers_.emplace_back(loop, options_);
}

counted<server_core> server_core::start(const std::vector<loop_handle>& loops, handler_maker factory,
                                        const server_options& options) {
  auto core = counted<server_core>::adopt(new server_core(loops, std::move(factory), options));
  // A simulated connection cannot be handed to another thread.
  const bool stays_here = loops.size() == 1 && core->workers_.front().loop().is_current();
  xf::detail::simulated_network* const network = stays_here ? xf::detail::simulated_network::current() : nullptr;
  std::vector<listening_socket> sockets;
  for (const endpoint& each : endpoints_of(options)) {
    open(each, network, sockets);
    for (std::size_t index = core->sites_.size(); index < sockets.size(); ++index) {
      core->sites_.push_back({sockets[index].local(), each.tls, each.proxy_protocol_from});
    }
  }
  core->ended_ = loops.front().spawn(
      [core, bound = std::move(sockets)]() mutable { return core->run(std::move(bound)); }, {.name = "http server"});
  return core;
}

std::vector<std::string> server_core::urls() const {
  std::vector<std::string> all;
  all.reserve(sites_.size());
  for (const site& each : sites_) all.push_back((each.security ? "https://" : "http://") + each.local.text());
  return all;
}

void server_core::shut_down() const {
  const clock::time_point serving_until = clock::after(options_.shutdown_delay);
  shut_down(serving_until + std::min(options_.shutdown_timeout, clock::never - serving_until));
}

xfuture<void> server_core::run(std::vector<listening_socket> sockets) {
  std::vector<xfuture<void>> running;
  std::optional<xf::error> failure;
  try {
    co_await start_workers(running);
    const clock::time_point deadline = co_await accept_until_shutdown(std::move(sockets));
    drain_signal_.promise.resolve();
    for (const xfuture<void>& each : running) co_await xf::wait(each, deadline);
  } catch (...) {
    failure = xf::detail::current_error();
  }
  for (const xfuture<void>& each : running) each.cancel();
  for (const xfuture<void>& each : running) {
    const result<void> outcome = co_await xf::settle(each);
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

xfuture<clock::time_point> server_core::accept_until_shutdown(std::vector<listening_socket> sockets) {
  std::list<entrance> entrances;
  for (std::size_t index = 0; index < sockets.size(); ++index) {
    entrances.emplace_back(*this, std::move(sockets[index]), sites_[index]);
  }
  if (options_.on_start) {
    std::vector<loop_handle> loops;
    loops.reserve(workers_.size());
    for (const worker& each : workers_) loops.push_back(each.handle());
    options_.on_start(loops);
  }
  started_.promise.resolve();
  const clock::time_point deadline = co_await xf::observe(deadline_.future);
  try {
    if (options_.on_shutdown) options_.on_shutdown();
  } catch (...) {
    log(log_level::error, "a server's on_shutdown hook threw", xf::detail::current_error().message());
  }
  if (options_.shutdown_delay > clock::duration::zero()) {
    co_await xf::sleep_until(std::min(clock::after(options_.shutdown_delay), deadline));
  }
  // To their clients those in the backlog are connected, and closing the socket would reset them.
  for (; !entrances.empty(); entrances.pop_front()) entrances.front().accept(most_accepts_at_the_end);
  co_return deadline;
}

void server_core::admit(connected_socket accepted, const site& where) noexcept {
  std::size_t total = 0;
  worker* chosen = nullptr;
  last_chosen_ = (last_chosen_ + 1) % workers_.size();
  for (std::size_t offset = 0; offset < workers_.size(); ++offset) {
    worker& each = workers_[(last_chosen_ + offset) % workers_.size()];
    total += each.load();
    if (chosen == nullptr || each.load() < chosen->load()) chosen = &each;
  }
  if (total >= options_.max_connections) {
    if (!where.security) net::detail::send_last_words(accepted, too_busy);
    return;
  }

  chosen->expect_connection();
  if (chosen->loop().is_current()) return chosen->adopt(std::move(accepted), where);
  try {
    auto parcel = std::make_unique<handoff>(*this, *chosen, std::move(accepted), where);
    if (chosen->loop().post(*parcel)) return static_cast<void>(parcel.release());
  } catch (const std::bad_alloc&) {
    log(log_level::error, "a connection was dropped", "out of memory");
  }
  chosen->forget_connection();
}

}  // namespace xf::http::detail
