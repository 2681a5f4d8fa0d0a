#pragma once

#include <string>
#include <vector>

#include <xfuture/http/client.hpp>

#include "core/internal/timers.hpp"
#include "http/src/client/proxy_server.hpp"
#include "http/src/client/request_wire.hpp"

namespace xf::http::detail {

class origin;

/// The places of a connection in its pool's lists.
struct in_origin_node : xf::detail::list_node<in_origin_node> {};
struct has_room_node : xf::detail::list_node<has_room_node> {};
struct is_idle_node : xf::detail::list_node<is_idle_node> {};

/// A connection as its pool sees it, in any version of HTTP. It is born idle, and deletes itself after it has left the
/// pool, though never inside a call.
class client_connection : private in_origin_node,
                          private has_room_node,
                          private is_idle_node,
                          private xf::detail::coarse_timer {
 public:
  client_connection(const client_connection&) = delete;
  client_connection& operator=(const client_connection&) = delete;

  /// Writes a head, and reports the new load. Only while it has room. If it throws, nothing has changed.
  virtual request_wire& open(const outgoing_head& head, wire_observer& observer) = 0;
  /// False if it has broken, and has yet to be told.
  virtual bool usable() const noexcept = 0;
  /// Leaves the pool and ends in good order. Only while it is idle or not usable, unless it multiplexes: then the
  /// requests that it carries go on to their end.
  virtual void close() noexcept = 0;
  /// Whether it can take several requests at once.
  virtual bool multiplexes() const noexcept = 0;

 protected:
  enum class load : std::uint8_t { idle, has_room, full };

  client_connection() noexcept;
  ~client_connection() = default;

  /// Either may start other requests, on this connection too, before it returns.
  /// Both do nothing once it has left, so one that is going away leaves first and then finishes its requests.
  void report(load now) noexcept;
  void leave_pool() noexcept;

 private:
  friend class origin;
  friend class connection_pool;
  friend client_connection& make_connection(net::stream connected, http2_mode mode, const client_options& options);

  origin* origin_ = nullptr;
  net::detail::stream_core* stream_core_ = nullptr;  // for use only as it becomes idle, or stops being so
  net::address peer_;
  clock::time_point born_;
  bool outdated_ = false;  // it is to close when its request has ended
};

// The choice of a version.

/// What the connections for such a request do about HTTP/2.
http2_mode mode_for(const url& where, const proxy_server* proxy, bool upgrades, const client_options& options) noexcept;
/// For ALPN, the most wanted first.
std::vector<std::string> offered_protocols(http2_mode mode);
/// Speaks on `connected` whatever the mode or its handshake chose.
client_connection& make_connection(net::stream connected, http2_mode mode, const client_options& options);

}  // namespace xf::http::detail
