#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "http/src/server/worker.hpp"
#include "net/internal/acceptor.hpp"

namespace xf::http::detail {

/// Throws an `argument` error that names a bad option.
server_options checked(const server_options& options);

/// What an `http::server` points to. Its first loop accepts for all, and runs the shutdown.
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

  class entrance;
  struct handoff;

  server_core(const std::vector<loop_handle>& loops, handler_maker factory, const server_options& options);

  xfuture<void> run(std::vector<net::detail::listening_socket> sockets);
  xfuture<void> start_workers(std::vector<xfuture<void>>& running);
  xfuture<clock::time_point> accept_until_shutdown(std::vector<net::detail::listening_socket> sockets);
  void admit(net::detail::connected_socket accepted, const site& where) noexcept;

  xf::detail::use_count handles_;
  const server_options options_;
  std::mutex factory_mutex_;
  handler_maker factory_;
  std::vector<site> sites_;
  std::deque<worker> workers_;
  std::size_t last_chosen_ = 0;

  promise_and_future<void> started_ = make_promise<void>();
  promise_and_future<clock::time_point> deadline_ = make_promise<clock::time_point>();
  promise_and_future<void> drain_signal_ = make_promise<void>();
  xfuture<void> ended_;
};

}  // namespace xf::http::detail
