#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/internal/future_watch.hpp"
#include "core/internal/wait_queue.hpp"
#include "http/src/client/client_connection.hpp"
#include "net/internal/loop_object.hpp"

namespace xf::http::detail {

class connection_pool;

/// A request in an origin's queue, which it has left by the time of either call.
class pool_waiter : public xf::detail::waiter {
 public:
  /// It has room. Open it now or never.
  virtual void on_connection(client_connection& granted) noexcept = 0;
  /// Dial, and end that with `origin::adopt` or `origin::dial_ended`.
  virtual void on_turn_to_dial() noexcept = 0;

  bool needs_new_connection = false;

 protected:
  pool_waiter() = default;
  ~pool_waiter() = default;
};

/// The connections to one scheme, host and port, and the requests that wait for them. Its pool deletes it at
/// the end of a turn in which it has neither. Its methods may call waiters.
///
/// It looks its name up again and again while requests go to it, since a connection that is never idle would otherwise
/// stay with an address that the name has left. The resolver's cache answers for as long as the records live.
class origin {
 public:
  origin(connection_pool& pool, const url& where, const proxy_server* proxy, http2_mode mode,
         const client_options& options);
  ~origin();

  /// Null if it is reached directly.
  const proxy_server* proxy() const noexcept { return proxy_; }
  http2_mode mode() const noexcept { return mode_; }
  bool has_connections() const noexcept { return connections_ != 0; }
  bool serves_at_once() const noexcept { return waiters_.empty() && (!with_room_.empty() || may_dial()); }

  /// Throws an `again` error if the waiter would have to wait in a full queue.
  void enqueue(pool_waiter& waiter);
  void withdraw(pool_waiter& waiter) noexcept;
  /// `dialler`, if there is one, gets the connection first.
  void adopt(client_connection& made, pool_waiter* dialler) noexcept;
  void dial_ended() noexcept;

  // For its connections.
  void place(client_connection& connection, bool has_room, bool idle) noexcept;
  void remove(client_connection& connection) noexcept;

 private:
  friend class connection_pool;

  void serve() noexcept;
  bool serve_one(pool_waiter& first) noexcept;
  void tidy_up() noexcept;
  bool may_dial() const noexcept;
  client_connection* newest_with_room() noexcept;
  bool is_outdated(const client_connection& connection) const noexcept;
  void look_up();
  void take_addresses() noexcept;

  connection_pool& pool_;
  const proxy_server* proxy_;
  std::string_view name_;
  xf::detail::wait_queue<pool_waiter> waiters_;
  xf::detail::method_hook<xf::detail::work, &origin::tidy_up> at_end_of_turn_{*this};
  xf::detail::list<has_room_node> with_room_;
  std::size_t waiting_ = 0;
  std::size_t connections_ = 0;
  std::size_t dials_ = 0;
  const http2_mode mode_;
  bool may_multiplex_;          // then one dial at a time is enough
  bool is_resolved_elsewhere_;  // by a proxy or by `dial`, so that only a new connection can follow a move

  const url first_stop_;
  std::optional<net::resolver> resolver_;  // if the client itself looks up what it dials
  xfuture<std::vector<net::address>> lookup_;
  xf::detail::method_hook<xf::detail::future_watch, &origin::take_addresses> lookup_watch_{*this};
  xf::detail::method_hook<xf::detail::coarse_timer, &origin::serve> hold_{*this};  // requests wait while it is armed
  std::vector<net::address> addresses_;
  clock::time_point addresses_at_;  // of the last lookup that found any
  clock::time_point looked_up_at_;  // of the last one, or of the first dial
};

/// Where a client finds its pool for one loop. Whoever takes the pool out drops the handle to it.
struct pool_slot {
  std::atomic<xf::detail::loop_core*> loop{nullptr};  // null if the slot is free
  std::atomic<connection_pool*> pool{nullptr};
  std::shared_ptr<pool_slot> next;
};

/// The part of a client that lives on one loop.
class connection_pool final : public net::detail::loop_object {
 public:
  connection_pool(xf::detail::loop_core& owner, const client_options& options,
                  std::shared_ptr<pool_slot> slot) noexcept;

  /// A waiter must follow at once.
  origin& origin_for(const client_core& client, const url& where, bool upgrades);
  /// Remembers that the server of that origin has asked for HTTP/1.1.
  void require_http1(std::string_view name);

 private:
  friend class origin;

  struct name_hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void set_idle(client_connection& connection, bool idle) noexcept;
  bool has_too_many_idle() const noexcept { return idle_count_ > (closing_ ? 0 : max_idle_); }
  void trim() noexcept;
  void erase(origin& unused) noexcept;

  void on_last_handle() noexcept override;
  void on_loop_stop() noexcept override;
  bool reaches_outside() const noexcept override { return false; }

  const std::size_t max_connections_;
  const std::size_t max_waiting_;
  const std::size_t max_idle_;
  const clock::duration idle_timeout_;
  const std::shared_ptr<pool_slot> slot_;
  std::unordered_map<std::string, origin, name_hash, std::equal_to<>> origins_;
  std::unordered_set<std::string, name_hash, std::equal_to<>> http1_origins_;
  origin* last_used_ = nullptr;
  xf::detail::list<is_idle_node> idle_;  // the oldest first
  std::size_t idle_count_ = 0;
  bool closing_ = false;
};

}  // namespace xf::http::detail
