#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <optional>

#include <xfuture/core/promise.hpp>
#include <xfuture/http/server.hpp>

#include "core/internal/method_hook.hpp"
#include "http/internal/memory_account.hpp"
#include "http/src/exchange/driver.hpp"
#include "http/src/listening/site.hpp"
#include "http/src/message/date.hpp"
#include "http/src/server/connection_count.hpp"
#include "net/internal/socket.hpp"

namespace xf::http::detail {

/// What a worker can ask of a connection, in any version of HTTP. No call ends it at once.
/// It is a `listener` too, since a second base with virtual methods would add a pointer to every idle connection.
class connection : public driver::listener, public xf::detail::list_node<connection>, public xf::detail::pooled {
 public:
  virtual ~connection() = default;

  /// The worker has begun to drain. It calls again when the grace period is over.
  virtual void drain() noexcept = 0;
  /// An entrance, perhaps its own, welcomes less than before.
  virtual void reconsider() noexcept {}
  /// Cancels whatever is under way.
  virtual void abort() noexcept = 0;
  /// Whose share it counts against, which must not change. Null if it is only a stream of another connection.
  virtual const net::address* client() const noexcept = 0;
  /// For how long it has had nothing to do.
  virtual clock::duration idle_time() const noexcept { return {}; }
  /// One that is idle closes, to make room.
  virtual void evict() noexcept {}
  void on_stream_event() noexcept override {}
};

/// For a `catch` block, whose exception is the cause.
void log_dropped_connection() noexcept;

/// `options` without its listeners, hooks and handles, which a server must not keep alive.
/// Throws an `argument` error that names a bad option.
server_options limits_of(server_options options);

/// Which requests the connections of an entrance may still begin. The two in the middle last for a grace period.
enum class welcome : std::uint8_t {
  all,
  one_more,  // others still serve, so no client should find its connection closed just as it sends
  a_first,   // the server is shutting down
  none,
};

class worker;

/// Where connections came in: a worker and one of its sites. They point to this, so that the name costs them no room.
struct entrance {
  worker& owner;
  std::shared_ptr<const site_name> name;  // may be null
  welcome welcomes = welcome::all;
};

/// The part of a server that lives on one loop. Its methods are for that loop, except where they say otherwise.
class alignas(64) worker {
 public:
  /// Browsers open connections that they never use, which must not hold a shutdown to its deadline.
  static constexpr clock::duration grace_period = std::chrono::seconds(5);

  /// The workers of one server share its budget and its count of connections with the `first` of them.
  /// Throws as `limits_of` does.
  worker(const loop_handle& loop, const server_options& options, const worker* first = nullptr);

  /// Any thread.
  const loop_handle& handle() const noexcept { return loop_; }
  xf::detail::loop_core& loop() const noexcept { return *xf::detail::access::core_of(loop_); }
  /// Any thread. The connections that it has, or that are on their way to it.
  std::size_t load() const noexcept { return load_.load(std::memory_order_relaxed); }
  /// Any thread. Whether the server has `max_connections`.
  bool server_is_full() const noexcept { return count_->is_full(); }
  /// Any thread. Counts a connection that `adopt` is about to get.
  void expect_connection() noexcept { load_.fetch_add(1, std::memory_order_relaxed); }
  /// Any thread. Takes that back.
  void forget_connection() noexcept { load_.fetch_sub(1, std::memory_order_relaxed); }

  /// Any thread, before the signal to drain.
  void set_has_successor(bool has) noexcept { has_successor_ = has; }

  const server_options& options() const noexcept { return options_; }
  /// `limits` is what `limits_of` gave.
  void set_limits(const server_options& limits);
  /// Has the HTTP connections of a listener that is gone close.
  void dismiss(const std::shared_ptr<const site_name>& name);
  /// Serves with `app` until `drain_signal` has ended and the connections have finished.
  /// Cancelling aborts them, and waits for their handlers.
  xfuture<void> run(handler app, any_future drain_signal);
  void adopt(net::detail::connected_socket accepted, const site& where) noexcept;
  void adopt(net::stream opened, const site& where) noexcept;
  /// Resolves the first time that its last connection has ended.
  const xfuture<void>& idle() const noexcept { return idle_.future; }

  // For its connections.
  const handler& app() const noexcept { return *app_; }
  const account_handle& account() const noexcept { return account_; }
  const detail::machine_options& machine_options() const noexcept { return machine_options_.front(); }
  /// For a response's Date. The clock is read once in a turn.
  std::string_view date() noexcept {
    const clock::time_point now = loop().now();
    if (std::exchange(date_read_at_, now) != now) date_ = current_date();
    return date_;
  }
  /// Tells a request from the others of its connection.
  std::uint32_t number_request() noexcept { return ++requests_; }
  bool draining() const noexcept { return draining_; }
  /// Whether its connections have been aborted. Nothing would cancel what begins after that.
  bool aborted() const noexcept { return aborted_; }
  token drain_notice() const noexcept { return drain_notice_.token(); }
  void count(refusal_cause cause) const noexcept { account_->budget().count(cause); }
  /// Takes in and counts one that has begun.
  void add(connection& begun) noexcept;
  /// Deletes one that has ended.
  void remove(connection& ended) noexcept;
  /// Sees to it that memory goes back to the system soon, if much has been freed.
  void note_freed_memory() noexcept {
    if (account_->given_back() + freed_by_connections_ - freed_at_last_trim_ < worth_trimming || trim_.armed()) return;
    loop().arm(trim_, time_until_trim);
  }

 private:
  class handshake;

  static constexpr std::size_t worth_trimming = std::size_t{8} * 1024 * 1024;
  static constexpr clock::duration time_until_trim = std::chrono::seconds(3);

  void refuse(const net::stream& opened, const site& where, refusal_cause cause) const;
  bool counts_clients() const noexcept { return options_.max_connections_per_client != 0; }
  bool evict_one() noexcept;
  xfuture<void> learn_client(net::stream proxied, site where);
  void begin(net::stream opened, const site& where);
  entrance& entrance_of(const std::shared_ptr<const site_name>& name);
  xfuture<void> secure(net::stream plain, tls::server_context security, const entrance& door, hook<net::stream> speak);
  void serve(net::stream accepted, const entrance& door, const hook<net::stream>& speak);
  void leave(connection& ended) noexcept;
  void connection_ended() noexcept;
  void end_grace() noexcept;
  void choose_machine_options();
  void trim_memory() noexcept;

  loop_handle loop_;
  server_options options_;
  // The first is in force. An HTTP/2 connection keeps the one that it has told its client of.
  std::list<detail::machine_options> machine_options_;
  net::detail::stream_limits stream_limits_;
  const account_handle account_;
  const std::shared_ptr<connection_count> count_;
  xf::detail::method_hook<xf::detail::coarse_timer, &worker::end_grace> grace_{*this};
  xf::detail::method_hook<xf::detail::coarse_timer, &worker::trim_memory> trim_{*this};
  std::size_t freed_by_connections_ = 0;
  std::size_t freed_at_last_trim_ = 0;
  std::optional<handler> app_;
  entrance nameless_{*this, nullptr};
  std::list<entrance> entrances_;
  xf::detail::list<connection> connections_;
  std::string_view date_;
  clock::time_point date_read_at_ = clock::never;
  token_source drain_notice_;
  promise_and_future<void> emptied_ = make_promise<void>();
  promise_and_future<void> idle_ = make_promise<void>();
  std::uint32_t requests_ = 0;
  bool draining_ = false;
  welcome welcomes_ = welcome::all;  // for entrances that are made later
  bool aborted_ = false;
  std::atomic<bool> has_successor_{false};
  std::atomic<std::size_t> load_{0};
};

}  // namespace xf::http::detail
