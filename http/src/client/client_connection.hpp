#pragma once

#include <optional>

#include <xfuture/http/client.hpp>

#include "http/src/client/liveness.hpp"
#include "http/src/client/proxy_server.hpp"
#include "http/src/exchange/driver.hpp"

namespace xf::http::detail {

struct call_state;
class origin;

/// The places of a connection in its pool's lists.
struct has_room_node : xf::detail::list_node<has_room_node> {};
struct is_idle_node : xf::detail::list_node<is_idle_node> {};

/// One connection of a client, in any version, which tells its pool how many more requests it can take. It is born
/// idle, and holds its own handle until it has left the pool and its exchanges are over.
class client_connection final : public net::detail::loop_object,
                                public has_room_node,
                                public is_idle_node,
                                private driver::listener {
 public:
  /// Speaks on `connected` whatever the mode or its handshake chose.
  client_connection(net::stream connected, http2_mode mode, const client_options& options, account_handle budget);

  /// Starts an exchange, and reports the new load. Only while it has room. If it throws, nothing has changed.
  void open(call_state& request, const proxy_server* proxy);
  /// False if it has broken, and has yet to be told.
  bool usable() const noexcept;
  /// Leaves the pool, and ends in good order after the requests that it carries.
  void close() noexcept;
  /// Whether it can take several requests at once.
  bool multiplexes() const noexcept { return liveness_.has_value(); }

  // For its exchanges.
  connection_info info() const;
  /// Whether any answer has come on it.
  bool has_served() const noexcept { return has_served_; }
  void note_answer() noexcept;
  /// A request's stream is free for another, which may start in this call. `gave_up` means that it was reset.
  void request_ended(bool gave_up) noexcept;

 private:
  friend class origin;
  friend class connection_pool;

  void on_stream_event() noexcept override;
  void on_input() noexcept override { liveness_->note_input(); }
  void on_last_handle() noexcept override {}
  void on_loop_stop() noexcept override;
  bool reaches_outside() const noexcept override { return false; }  // its stream says so for itself

  net::detail::stream_core& io() const noexcept { return driver_->io(); }
  /// It may start other requests, on this connection too.
  void report_load() noexcept;

  net::stream stream_;
  machine_options machine_options_;
  const account_handle budget_;
  std::optional<driver> driver_;  // until it has ended
  std::optional<liveness> liveness_;
  xf::detail::method_hook<xf::detail::coarse_timer, &client_connection::close> idle_timer_{*this};
  origin* origin_ = nullptr;  // until it has left the pool
  const clock::time_point born_;
  std::size_t requests_ = 0;
  bool has_served_ = false;
};

}  // namespace xf::http::detail
