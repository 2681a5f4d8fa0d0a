#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include <xfuture/http/background_runner.hpp>

#include "http/src/listening/listener_plan.hpp"
#include "http/src/process/pid_file.hpp"
#include "http/src/process/upgrade.hpp"
#include "http/src/server/worker.hpp"

namespace xf::http::detail {

/// What a `server_control` points to.
struct control_link {
  std::mutex mutex;
  xf::detail::counted<server_core> server;  // while it runs
};

/// What an `http::server` points to. Its first loop accepts on the sockets for all, and runs the shutdown.
class server_core final : private upgradable {
 public:
  enum class host : bool { program, serve };

  /// Binds the addresses and starts.
  static xf::detail::counted<server_core> start(const std::vector<loop_handle>& loops, handler_maker factory,
                                                const server_options& options, host runs_in = host::program);

  // Any thread.
  std::vector<std::shared_ptr<const site>> sites() const;
  std::vector<std::string> urls() const;
  /// The options in force, as `limits_of` leaves them.
  std::shared_ptr<const server_options> limits() const noexcept;
  const xfuture<void>& started() const noexcept { return started_.future; }
  const xfuture<void>& ended() const noexcept { return ended_; }
  void shut_down(clock::time_point deadline) const { deadline_.promise.resolve(deadline); }
  void shut_down() const;
  xfuture<void> reconfigure(const server_options& options, const std::function<void()>& when_bound);

 private:
  friend void retain(server_core& core) noexcept;
  friend void release(server_core& core) noexcept;

  class listener_acceptor;
  class socket_acceptor;
  struct handoff;
  struct leaver {
    void operator()(server_core* core) const noexcept;
  };

  server_core(const std::vector<loop_handle>& loops, handler_maker factory, const server_options& options,
              host runs_in);

  const loop_handle& home() const noexcept override { return workers_.front().handle(); }
  bool offer_sockets(std::vector<handed_socket>& into) override;
  void give_way() noexcept override;
  void carry_on() override;

  // server_core.cpp: the server's life.
  xfuture<void> run();
  xfuture<void> start_workers(std::vector<xfuture<void>>& running);
  xfuture<void> run_start_hook();
  xfuture<void> run_shutdown_hook(clock::time_point deadline);
  void open_doors();
  xfuture<void> wind_down(const std::vector<xfuture<void>>& running, clock::time_point deadline);
  void freeze() noexcept;
  void leave() noexcept;
  std::vector<planned_listener> plan(const server_options& options);
  std::vector<xfuture<void>> follow(const std::vector<planned_listener>& planned);

  // accepting.cpp
  void begin_accepting(const std::shared_ptr<open_listener>& source);
  xfuture<void> accept_from(std::shared_ptr<open_listener> source, worker& target);
  worker& worker_of(const net::listener& source);
  void admit(net::detail::connected_socket accepted, const std::shared_ptr<const site>& where) noexcept;

  xf::detail::use_count handles_;
  const host host_;
  const hook<const std::vector<loop_handle>&> on_start_;
  const hook<> on_shutdown_;
  const std::optional<background_runner> background_;
  const std::shared_ptr<control_link> control_;
  std::mutex factory_mutex_;
  handler_maker factory_;
  std::deque<worker> workers_;
  std::size_t last_chosen_ = 0;
  std::atomic<bool> has_given_way_{false};

  mutable std::mutex mutex_;  // for the next six, which nothing changes once the server is frozen
  std::shared_ptr<const server_options> limits_;
  listener_list listeners_;
  listener_list leaving_;
  std::unique_ptr<pid_file> pid_file_;
  bool is_accepting_ = false;
  bool is_frozen_ = false;

  promise_and_future<void> started_ = make_promise<void>();
  promise_and_future<clock::time_point> deadline_ = make_promise<clock::time_point>();
  promise_and_future<void> drain_signal_ = make_promise<void>();
  xfuture<void> ended_;
};

}  // namespace xf::http::detail
