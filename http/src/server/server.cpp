#include <xfuture/http/server.hpp>

#include <xfuture/core.hpp>

#include "http/internal/construction.hpp"
#include "http/src/server/server_core.hpp"

namespace xf::http {
namespace {

using detail::server_core;

server_options for_given_loops(const server_options& options, std::size_t loops) {
  if (options.threads != 1 && options.threads != loops) {
    throw exception(error_kind::argument, "server options",
                    "threads is for http::serve: give an http::server an xf::runtime of that size instead");
  }
  return options;
}

}  // namespace

server_control::server_control() : link_(std::make_shared<detail::control_link>()) {}

xfuture<void> server_control::reconfigure(const server_options& options,
                                          const std::function<void()>& when_bound) const {
  std::unique_lock guard(link_->mutex);
  const xf::detail::counted<server_core> running = link_->server;
  guard.unlock();
  if (running) return running->reconfigure(options, when_bound);
  detail::limits_of(options);
  if (when_bound) when_bound();
  return resolved();
}

server::server(const handler& app, const server_options& options)
    : core_(server_core::start({this_loop()}, [app] { return app; }, for_given_loops(options, 1))) {}

server::server(const runtime& workers, const handler& app, const server_options& options)
    : server(workers, options, [app] { return app; }) {}

server::server(const runtime& workers, const server_options& options, detail::handler_maker factory)
    : core_(server_core::start(detail::loops_of(workers), std::move(factory),
                               for_given_loops(options, workers.size()))) {}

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

}  // namespace xf::http
