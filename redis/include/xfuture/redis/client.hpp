#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/redis/command.hpp>
#include <xfuture/redis/detail/pending_call.hpp>
#include <xfuture/redis/reply.hpp>
#include <xfuture/tls/context.hpp>

// A call gives its reply as a `T`, which is `void` or what `reply::as` takes. No command is ever sent twice. The kind
// of a failure tells what became of it:
// - `again`: it has not run, because Redis is away or loading, or too much is waiting
// - `closed`, `timeout` or `protocol`: the connection was lost, and it may have run
// - `permission` or `io`: Redis answered with an error, which `code_of` names
// - `argument` or `range`: this client does not send it, Redis rejects the database, or the reply does not fit
//
// The protocol is RESP2. In a recorded trace each call is a span, which names the command and none of its arguments.
namespace xf::redis {
namespace detail {
class client_core;
class session;
}  // namespace detail

struct client_options {
  std::string username = {};  ///< these two replace those of the URL
  std::string password = {};
  std::optional<xf::tls::client_context> tls = {};  ///< with one, every connection has TLS, whatever the URL's scheme
  /// To connect, to wait for one of `max_connections`, and for Redis to say anything while a reply is due.
  /// A silence fails all calls of that connection, up to a quarter later.
  clock::duration timeout = std::chrono::seconds(10);
  /// At most 1 GiB. A larger reply fails its own call with `range`, and leaves a gap for a subscriber.
  std::size_t max_reply = std::size_t{64} * 1024 * 1024;
  /// Of the commands that one connection has no answer to yet, and of the messages that a subscriber has not received.
  /// At most 1 GiB, and each counts 256 bytes extra. A command that alone is larger fails with `range`.
  std::size_t max_queued = std::size_t{64} * 1024 * 1024;
  /// In use at once by blocking commands, transactions, `connect` and subscribers. The shared ones do not count.
  /// One that is given back stays open on its loop for `timeout`.
  std::size_t max_connections = 256;
};

/// A connection of one's own, for WATCH, WAIT, SELECT and the like. A counted handle for any thread, of which a pending
/// call is one. Its calls take turns. It never connects again, as that would forget what it was told.
/// When its last handle goes it is kept for the next user, unless a command has left something on it.
class connection {
 public:
  // Never moved from, so that no handle is ever empty.
  connection(const connection&) noexcept = default;
  connection& operator=(const connection&) noexcept = default;
  ~connection() = default;

  /// As `client::call`. Cancelling a blocking command closes the connection.
  template <class T = reply, class... Args>
  xfuture<T> call(std::string_view name, const Args&... args) const {
    return detail::launch<T>([&](detail::owned_call call) { start(command(name, args...), std::move(call)); });
  }

  /// As `client::transaction`. If a watched key has changed nothing runs, and it fails with `again`, unless `T` is a
  /// `std::optional`, which is then empty. Cancelling it in time closes the connection.
  template <class T = reply>
  xfuture<T> transaction(std::vector<command> commands) const {
    return detail::launch<T>(
        [&](detail::owned_call call) { start(std::move(commands), detail::is_optional<T>, std::move(call)); });
  }

 private:
  friend struct detail::access;

  explicit connection(std::shared_ptr<detail::session> core) noexcept : core_(std::move(core)) {}

  void start(command&& asked, detail::owned_call call) const;
  void start(std::vector<command> commands, bool takes_nil, detail::owned_call call) const;

  std::shared_ptr<detail::session> core_;
};

/// The way to one Redis server. A counted handle for any thread. Each loop that calls it gets one connection, which is
/// made on first use and again after a fault. Threads without a loop share one, on a thread that the client then
/// starts. Once the last handle has gone, each connection closes when its calls have ended.
///
/// A loop makes at most ten attempts to connect in a second, and a call waits for one. So while Redis is away, a call
/// fails within 100 ms if it is refused, and after `timeout` if nothing answers. A READONLY error makes the client
/// connect again too, since after a failover the name leads to another server.
class client {
 public:
  /// Takes "redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]", the same with "rediss" for TLS,
  /// "unix://[[USER]:PASSWORD@]/PATH[?db=DATABASE]", "HOST:PORT" or "unix:PATH". It does not connect.
  /// The port is 6379 by default, the user and the password are percent-decoded, and "rediss" trusts the system's
  /// authorities unless `tls` is set. Throws an `argument` error, which does not show the URL, if that or an option is
  /// bad. A wrong password fails each call with `permission`, and an unknown database with `argument`.
  explicit client(std::string_view url, const client_options& options = {});
  // Never moved from, so that no handle is ever empty.
  client(const client&) noexcept = default;
  client& operator=(const client&) noexcept = default;
  ~client() = default;

  /// Sends `command(name, args...)` on the shared connection, behind this thread's earlier calls there. Cancelling ends
  /// it at once: a command that has not been sent never will be, and the reply to one that has is dropped.
  ///
  /// A blocking command such as BLPOP gets a connection of its own. Cancelling has Redis unblock it, and the call still
  /// resolves if Redis had served it first. Without the rights for that, the client can only hang up, and an item that
  /// Redis pops in that instant is lost. While it waits, the client pings Redis on the shared connection.
  /// XREAD and XREADGROUP count as blocking if they have BLOCK.
  ///
  /// A command that would change the shared connection fails with `argument`. HELLO, MONITOR, CLIENT REPLY and others
  /// that change how Redis replies are refused on any connection.
  template <class T = reply, class... Args>
  xfuture<T> call(std::string_view name, const Args&... args) const {
    return detail::launch<T>([&](detail::owned_call call) { start(command(name, args...), std::move(call)); });
  }

  /// Runs the commands between MULTI and EXEC, on a connection of their own, and gives the list of their replies.
  /// It fails if any of them does, and says whether the others ran. Cancelling either comes in time for none to run,
  /// or has no effect.
  template <class T = reply>
  xfuture<T> transaction(std::vector<command> commands) const {
    return detail::launch<T>([&](detail::owned_call call) { start(std::move(commands), std::move(call)); });
  }

  /// Takes a connection, on the caller's loop, until its last handle goes. Cancelling takes none.
  xfuture<connection> connect() const;

 private:
  friend struct detail::access;

  void start(command&& asked, detail::owned_call call) const;
  void start(std::vector<command> commands, detail::owned_call call) const;

  std::shared_ptr<detail::client_core> core_;
};

}  // namespace xf::redis
