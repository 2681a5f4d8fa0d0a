#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <xfuture/core/runtime.hpp>
#include <xfuture/http/background.hpp>
#include <xfuture/http/handler.hpp>
#include <xfuture/net/address_range.hpp>
#include <xfuture/net/listener.hpp>
#include <xfuture/tls/context.hpp>

namespace xf::http {
namespace detail {

struct control_link;
class server_core;
void retain(server_core& core) noexcept;
void release(server_core& core) noexcept;

template <class F>
concept handler_factory = std::is_invocable_v<F&> && std::is_convertible_v<std::invoke_result_t<F&>, handler>;

using handler_maker = unique_function<handler()>;

}  // namespace detail

/// One place where a server listens.
struct endpoint {
  /// What `net::address::parse` reads, or "systemd:" and a passed socket's index or name. Each socket of that name
  /// becomes a listener.
  std::string address = {};
  std::optional<xf::tls::server_context> tls = {};
  int descriptor = -1;  ///< instead of `address`: a socket that is already listening, which the server takes over
  /// These peers must begin with a PROXY header, of version 1 or 2, whose client then is the `peer()`. No others may.
  /// It must come within `handshake_timeout`, which then starts again for TLS. The extensions of version 2 are skipped.
  std::vector<net::address_range> proxy_protocol_from = {};
  /// Instead of `address`: a listener on one of the server's loops, which the server closes when it ends. Its
  /// connections stay on that loop, and keep their own `net::stream_options`.
  net::listener listener = {};
  /// For `request::listener()`, and for routes that only some listeners serve. Several may have the same.
  std::string name = {};
  /// If it is set, it gets each connection in the place of HTTP, on that connection's loop and after any PROXY header
  /// and TLS. A `tcp_relay` is one. The connection counts against the server's limits, and is closed when the future
  /// ends, or reset if that fails. A shutdown lets it run until the deadline, and then cancels it.
  hook<net::stream> on_connection = {};
};

struct server_options;

/// Changes a server while it runs: the last one that was given it as `server_options::control`.
/// A copyable handle for any thread.
class server_control {
 public:
  server_control();
  // Never moved from, so that no handle is ever empty.
  server_control(const server_control&) noexcept = default;
  server_control& operator=(const server_control&) noexcept = default;
  ~server_control() = default;

  /// Applies all of `options` but `threads`, the hooks and the background work.
  ///
  /// - A limit or a timeout holds from each connection's next request. An open connection keeps its `write_timeout`,
  ///   and one in HTTP/2 also its `max_head`, `max_target` and the `max_streams` that it was told. A lower
  ///   `max_connections` or `max_memory` closes nothing by itself.
  /// - A listener whose address stays keeps its socket. Its certificates, `proxy_protocol_from` and `http2` hold for
  ///   new connections. Its `name` changes at once, but a request that arrives in that moment may have the old one.
  /// - A new listener may take the port of one that goes, as from 127.0.0.1:80 to 0.0.0.0:80.
  /// - If a listener goes, or gains or loses TLS, its HTTP connections close after their next answer, or once they are
  ///   idle after five seconds. WebSockets and relays go on.
  ///
  /// It binds new addresses in this call. It throws, and changes nothing, if that fails, if an option is bad, and
  /// during a shutdown or an upgrade. Otherwise it calls `when_bound` before the first change, which is the moment to
  /// replace routes. That must not call the server. With no server running, that is all it does.
  /// Resolves once every loop has the new limits, and the addresses that go are free. Cancelling only ends the wait.
  xfuture<void> reconfigure(const server_options& options, const std::function<void()>& when_bound = {}) const;

 private:
  friend class detail::server_core;

  std::shared_ptr<detail::control_link> link_;
};

/// Sizes and times must be positive, apart from the two that concern shutdown and those that say what zero means.
///
/// An HTTP/1 request gets a 400, and its connection is closed, if it has both a length and chunking, lengths that
/// disagree, a bad chunk size, space before a colon, a bare CR, or a missing, repeated or invalid `Host`. A transfer
/// coding other than `chunked` gets a 501. A head whose lines all end in a bare LF is answered, but its connection is
/// not reused, and a mixture of line endings is a 400.
///
/// A connection starts at most 32 handlers before the others get their turn. To make room at `max_connections`, the
/// server closes one that has waited a second or more for a request to begin.
struct server_options {
  std::string listen = {};                          ///< with no `listeners` either, 127.0.0.1:8080
  std::optional<xf::tls::server_context> tls = {};  ///< for `listen`
  std::size_t threads = 1;                          ///< for `serve`; a `server` runs on the loops that it is given
  std::vector<endpoint> listeners = {};             ///< after `listen`

  std::size_t max_head = std::size_t{32} * 1024;
  std::size_t max_target = std::size_t{8} * 1024;
  /// For a body that is read whole. If its announced length is larger, the 413 comes before any of it is read.
  std::size_t max_buffered_body = detail::default_buffered_body;
  std::uint64_t max_body = std::numeric_limits<std::uint64_t>::max();  ///< also when it is streamed
  std::size_t max_json_depth = 128;
  std::size_t max_form_parts = 1000;
  std::uint64_t max_decoded_body = std::uint64_t{64} * 1024 * 1024;  ///< of a compressed body, also when it is streamed
  std::size_t max_parsed_json = std::size_t{64} * 1024 * 1024;  ///< the memory that a document of `read_json` takes
  std::size_t max_connections = 100'000;  ///< when there are so many, idle ones make room for new ones
  /// From one IPv4 address or one IPv6 /64. Zero is no limit.
  std::size_t max_connections_per_client = 0;
  std::size_t max_streams = 128;  ///< requests under way on one HTTP/2 connection
  /// For all that clients make the server hold. Zero is a third of what the machine, its cgroup and `RLIMIT_AS` allow.
  /// A part of a form stops counting once the handler has dropped it and reads on. Once three quarters are used, only a
  /// connection that would hold less than 1/512 of the rest gets more. Each thread logs at most one refusal in 10 s,
  /// and freed memory goes back to the system 3 s after a burst.
  ///
  /// Each of glibc's arenas reserves 64 MiB of address space, so under `RLIMIT_AS` `serve` has its threads share them.
  /// A program that embeds a server sets MALLOC_ARENA_MAX instead.
  std::size_t max_memory = 0;
  /// In bytes a second, for a body that is read whole or has an announced length. Only time in which a handler waits
  /// counts, and a client may fall `body_timeout` behind. Zero is no limit.
  std::size_t min_body_rate = 512;

  clock::duration handshake_timeout = std::chrono::seconds(10);
  clock::duration head_timeout = std::chrono::seconds(30);   ///< for the whole head
  clock::duration body_timeout = std::chrono::seconds(30);   ///< between two pieces of a request's body
  clock::duration write_timeout = std::chrono::seconds(60);  ///< while the client takes nothing
  clock::duration idle_timeout = std::chrono::seconds(75);   ///< between two requests

  /// Whether HTTP/2 is on offer: by ALPN, ahead of HTTP/1.1 and 1.0, and on a plain listener to a client that starts
  /// with its preface. Answers are sent in the order that the `Priority` field and `PRIORITY_UPDATE` frames ask for.
  /// Among equally urgent ones, those that are incremental or state no priority take turns of one frame, and the others
  /// go one after another. The older `PRIORITY` frames change nothing.
  ///
  /// A stream with a malformed field is reset, and a `host` that differs from `:authority` gets a 400, before any
  /// handler runs. A wrong `content-length` may show only later, and then fails the handler's read.
  ///
  /// A head counts against `max_head` as HTTP/1.1 would write it. A stream that gets no window for `write_timeout` is
  /// reset with `CANCEL`. A head that outlasts `head_timeout` ends the connection with a GOAWAY, and so does
  /// `idle_timeout` without a request, whatever pings come.
  bool http2 = true;
  /// Whether a bare end of stream counts as leaving. If false, only a reset or a failed write cancels a handler.
  /// Even if true, a handler that awaits `http::save` is left to save what has arrived, also for one part of a form
  /// after another. It may await that through calls, continuations and combinators, but not through a task group.
  bool cancel_on_half_close = true;

  /// Runs on the server's first loop, with all its loops. The server accepts once it has ended, and ends if it fails.
  /// A shutdown cancels it.
  hook<const std::vector<loop_handle>&> on_start = {};
  /// The first step of a shutdown, on the server's first loop. Requests are still served until it has ended, and for
  /// `shutdown_delay` after that. The shutdown's deadline cancels it, and a failure is logged.
  /// After an upgrade there is no delay, and it runs once no request can begin, which is after the new process's
  /// `on_start`.
  hook<> on_shutdown = {};
  clock::duration shutdown_delay = {};
  clock::duration shutdown_timeout = std::chrono::seconds(10);  ///< how long `shutdown()` lets requests finish
  /// Runs on the server's first loop, from when `on_start` has ended. Once a shutdown has ended the last request, it
  /// cancels this work and waits for it.
  std::vector<background_work> background = {};

  std::optional<server_control> control = {};
  /// A file that holds the id of the process that serves, from when it accepts until it ends. An upgrade replaces it.
  std::string pid_file = {};
  /// For `serve`: how long the process that SIGUSR2 starts has to get ready. Zero leaves that signal alone.
  clock::duration upgrade_timeout = std::chrono::minutes(1);
};

/// An HTTP server to embed. It leaves signals alone, and its methods are for any thread.
/// Destroying it, or stopping its loop, cancels whatever is under way. The loop waits for that to end; this does not.
///
/// The constructors bind the addresses, and throw an error that names the cause if they cannot.
class server {
 public:
  /// Runs on this thread's loop.
  explicit server(const handler& app, const server_options& options = {});
  /// Spreads the connections over the loops of `workers`, which all call `app`.
  server(const runtime& workers, const handler& app, const server_options& options = {});
  /// The same, with a handler for each loop. `factory` is called on each loop, and never on two at once.
  template <detail::handler_factory F>
  server(const runtime& workers, F factory, const server_options& options = {})
      : server(workers, options, detail::handler_maker(std::move(factory))) {}
  ~server();

  server(const server&) = delete;
  server& operator=(const server&) = delete;

  /// What a listener is bound to, with the port that the system chose for port 0. Throws `range` if there is none such.
  net::address local(std::size_t listener = 0) const;
  std::uint16_t port(std::size_t listener = 0) const { return local(listener).port(); }
  /// One for each listener, such as "https://127.0.0.1:8443". With `on_connection` it starts with "tcp://".
  std::vector<std::string> urls() const;

  /// Runs the hook, stops accepting, closes idle connections and lets requests finish. A connection that has had no
  /// request has five seconds to begin one. At `deadline` it cancels the rest. Resolves when every handler and all
  /// background work has ended, and every connection is closed. Cancelling brings the deadline forward to now. Only the
  /// first call's deadline counts. A handler may call it, but would wait for itself if it awaited it.
  ///
  /// Connections that wait in the backlog are still accepted. An HTTP/1 client is told with `Connection: close`. An
  /// HTTP/2 client gets a GOAWAY that refuses nothing, and a ping, so that requests on their way are served. The final
  /// GOAWAY follows the ping's answer, or a second of silence. A connection stays open until a slow client has taken
  /// its last bytes, or has taken nothing for `write_timeout`.
  /// After its last frame, the server waits 2 s for a silent HTTP/2 client to close, so that no reset loses the answer.
  xfuture<void> shutdown(clock::time_point deadline) const;
  xfuture<void> shutdown(clock::duration limit) const { return shutdown(clock::after(limit)); }
  xfuture<void> shutdown() const;

  /// Resolves once it accepts, and ends `closed` if it never does. Cancelling only ends the wait.
  xfuture<void> started() const;
  /// Resolves when the server has ended, and fails if it could not start. Cancelling only ends the wait.
  xfuture<void> ended() const;

 private:
  server(const runtime& workers, const server_options& options, detail::handler_maker factory);

  xf::detail::counted<detail::server_core> core_;
};

/// Serves one connection, on the loop of `connection`, and resolves once its handlers have ended and it is closed. A
/// client that misbehaves or leaves is no failure. Cancelling aborts the connection, and waits for its handlers.
/// It speaks HTTP/2 if TLS has agreed on that or the client begins with the preface. With `options.tls` it does the
/// handshake first. The options about listening, threads, shutdown and background work have no effect. Any thread.
xfuture<void> serve_connection(net::stream connection, const handler& app, const server_options& options = {});

namespace detail {
int serve(handler_maker factory, const server_options& options) noexcept;
}

/// Serves on this thread, and on more if asked, until SIGINT or SIGTERM. Then it shuts down, which a second signal cuts
/// short. It prints each address to standard output. Returns 0, or 1 after a line on standard error that says why.
/// It tells systemd its state, and SIGUSR2 begins an `http::upgrade`, after which it drains and returns.
/// From then on, SIGPIPE does not end the process, and its soft limit on descriptors is raised towards the hard one.
int serve(const handler& app, const server_options& options = {});
/// The same, with a handler for each thread. `factory` is called on each, and never on two at once.
template <detail::handler_factory F>
int serve(F factory, const server_options& options = {}) {
  return detail::serve(std::move(factory), options);
}

}  // namespace xf::http
