#pragma once

#include <deque>
#include <mutex>
#include <variant>
#include <vector>

#include "http/src/server/worker.hpp"
#include "net/internal/acceptor.hpp"

namespace xf::http::detail {

/// Throws an `argument` error that names a bad option.
server_options checked(const server_options& options);

/// Where connections come from. A listener's are streams, which stay on its loop. A bare socket's can go to any loop.
using connection_source = std::variant<net::listener, net::detail::listening_socket>;

/// What an `http::server` points to. Its first loop accepts on the sockets for all, and runs the shutdown.
class server_core {
 public:
  /// Binds the addresses and starts.
  static xf::detail::counted<server_core> start(const std::vector<loop_handle>& loops, handler_maker factory,
                                                const server_options& options);

  // Any thread.
  const std::vector<site>& sites() const noexcept { return sites_; }
  std::vector<std::string> urls() const;
  const xfuture<void>& started() const noexcept { return started_.future; }
  const xfuture<void>& ended() const noexcept { return ended_; }
  void shut_down(clock::time_point deadline) const { deadline_.promise.resolve(deadline); }
  void shut_down() const;

 private:
  friend void retain(server_core& core) noexcept;
  friend void release(server_core& core) noexcept;

  class listener_acceptor;
  class socket_acceptor;
  struct handoff;

  server_core(const std::vector<loop_handle>& loops, handler_maker factory, const server_options& options);

  xfuture<void> run(std::vector<connection_source> sources);
  xfuture<void> start_workers(std::vector<xfuture<void>>& running);
  xfuture<void> run_start_hook();
  xfuture<void> run_shutdown_hook(clock::time_point deadline);
  xfuture<clock::time_point> accept_until_shutdown(std::vector<connection_source>& sources,
                                                   std::vector<xfuture<void>>& running);
  xfuture<void> accept_from(net::listener source, worker& target, const site& where);
  worker& worker_of(const net::listener& source);
  void admit(net::detail::connected_socket accepted, const site& where) noexcept;

  xf::detail::use_count handles_;
  const server_options options_;
  const background_runner background_;
  std::mutex factory_mutex_;
  handler_maker factory_;
  std::vector<site> sites_;
  std::deque<worker> workers_;
  std::size_t last_chosen_ = 0;

  promise_and_future<void> started_ = make_promise<void>();
  promise_and_future<clock::time_point> deadline_ = make_promise<clock::time_point>();
  promise_and_future<void> drain_signal_ = make_promise<void>();
  promise_and_future<void> stop_accepting_ = make_promise<void>();
  xfuture<void> ended_;
};

}  // namespace xf::http::detail
