#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <xfuture/core/runtime.hpp>
#include <xfuture/http/cookie_jar.hpp>
#include <xfuture/http/form_writer.hpp>
#include <xfuture/http/phases.hpp>
#include <xfuture/http/progress.hpp>
#include <xfuture/http/router.hpp>
#include <xfuture/net/dial.hpp>
#include <xfuture/tls/context.hpp>

namespace xf::http {
namespace detail {
class client_core;
void retain(client_core& core) noexcept;
void release(client_core& core) noexcept;
}  // namespace detail

/// When a client speaks HTTP/2. Plain HTTP through a forward HTTP proxy is always HTTP/1.1.
///
/// A connection takes as many requests as the server and the client's own limit allow, and then another opens. If the
/// server resets a stream with `HTTP_1_1_REQUIRED`, that request and later ones to its origin go over HTTP/1.1.
/// Each loop remembers 1,000 such origins, and past that forgets them all.
///
/// The client pings a connection on which a request has heard nothing for 5 s, or was given up after 100 ms or more of
/// such silence. Until something comes, the connection takes no new request. If nothing comes for 5 s, it leaves the
/// pool, while its requests keep their own time limits. gRPC servers end a connection that is pinged too often. So an
/// idle one is never pinged, and one that would need a third ping between two answers leaves the pool without it.
enum class http2_mode : std::uint8_t {
  off,
  negotiated,       ///< over TLS, if the server agrees; a request to upgrade gets an HTTP/1.1 connection
  prior_knowledge,  ///< always, also without TLS; a request to upgrade goes out as an extended CONNECT
};

/// Sizes and times must be positive, apart from `max_waiting`, `max_idle`, `max_memory` and `max_redirects`.
/// `max_buffered_body` must stay under 2 GiB.
struct client_options {
  std::string base_url = {};  ///< a target that is only a path is appended to this
  /// For each request that has no field of the same name. The client's own are `User-Agent`, `Accept` and
  /// `Accept-Encoding`, and an empty value here leaves one of them out.
  http::headers headers = {};
  std::optional<xf::tls::client_context> tls = {};
  /// It follows RFC 6265 and the public suffix list, and takes "a.test." for another site than "a.test". A `Secure`
  /// cookie travels over HTTPS, and without a proxy also to localhost, a name below that, or a loopback address.
  std::optional<cookie_jar> cookies = {};
  /// Without one, the clients of each thread share one. While requests go to a name, it is asked again at most once a
  /// second, and connections to an address that the name has lost close after their requests. The first request after a
  /// pause of 5 s waits for that lookup, for 1 s at most. If the lookup fails, the open connections stay in use.
  std::optional<net::resolver> resolver = {};

  /// The URL of an HTTP or SOCKS proxy, as curl reads it, or empty for none. If it is not set, `http_proxy`,
  /// `https_proxy` and `all_proxy` decide. The default port is 1080, or 443 with "https". Write a "/", "?" or "#" in
  /// the user or the password as "%2F", "%3F" or "%23".
  ///
  /// - "http", or no scheme: the proxy gets a plain request in the absolute form, and a CONNECT for HTTPS.
  /// - "https": the same over TLS, with the client's `tls` context.
  /// - "socks5h" and "socks4a": the proxy looks the name up.
  /// - "socks5", "socks4" and "socks", which is version 4: the client looks it up, and prefers an IPv4 address.
  ///
  /// A SOCKS proxy on a Unix socket is written "socks5h://localhost/run/proxy.sock".
  std::optional<std::string> proxy = {};
  /// The hosts that are reached directly: "*" alone for all, or a list with commas or spaces between its entries. An
  /// entry is a domain, which covers the names below it and takes no wildcard, an address, a range such as
  /// "10.0.0.0/8", or "host:port". If it is not set, `no_proxy` decides.
  std::optional<std::string> no_proxy = {};
  /// Stands in for `net::dial`. It gets "host:port", on the loop that the stream must belong to. The client cannot
  /// see such a name move, so it gives a connection new requests for five minutes at most. The same holds for a
  /// proxy's tunnel.
  std::function<xfuture<net::stream>(std::string_view, const net::dial_options&)> dial = {};

  /// For a whole request, with its redirects and its body. If it is not set, `get` and its kin have five minutes, and a
  /// streamed response has only the limits below.
  std::optional<clock::duration> timeout = {};
  clock::duration connect_timeout = std::chrono::seconds(30);  ///< for the name, the connection, a tunnel and TLS
  clock::duration write_timeout = std::chrono::seconds(60);    ///< while the server takes nothing
  clock::duration head_timeout = std::chrono::seconds(60);     ///< from the request's end to that of the answer's head
  clock::duration body_timeout = std::chrono::seconds(60);     ///< while a reader waits for a piece of the body
  clock::duration idle_timeout = std::chrono::seconds(60);     ///< of a connection in the pool

  // Each loop has a pool of its own, with these limits.
  std::size_t max_connections = 64;   ///< to one origin
  std::size_t max_waiting = 100'000;  ///< requests in one origin's queue; one more fails with `again`
  std::size_t max_idle = 256;         ///< to all origins together

  /// What servers may make the client hold on all loops together, such as bodies that it reads whole. Zero stands for a
  /// third of what the machine, its cgroup and `RLIMIT_AS` allow. A request that would pass it fails with `again`.
  /// A body counts until `get` or its kin gives it to you, or with `read_all()` until you drop the response. A queued
  /// request counts without its body. The last quarter is kept for requests that hold little, and the streamed answers
  /// of one HTTP/2 connection may hold 64 MiB together, apart from one large one.
  std::size_t max_memory = 0;
  std::size_t max_head = std::size_t{128} * 1024;
  std::size_t max_buffered_body = std::size_t{64} * 1024 * 1024;  ///< for `get` and its kin, and for `read_all()`
  std::uint64_t max_decoded_body = std::uint64_t{1} << 30;        ///< of a compressed body, also if it is streamed
  /// With zero, a redirect is an answer like any other. A 303, and a 301 or 302 after POST, lead to a GET without the
  /// body. Others repeat the request, and fail with `unsupported` if its body was streamed. `Authorization`,
  /// `Proxy-Authorization`, `Cookie` and `Host` do not follow to another origin.
  std::size_t max_redirects = 20;
  bool allow_downgrade = false;  ///< whether HTTPS may redirect to HTTP
  /// A decoded response has no `Content-Encoding` or `Content-Length`. A 206, or an unknown coding, stays as it is.
  bool decompress = true;
  http2_mode http2 = http2_mode::negotiated;

  /// For relaying: no redirects, decoding, cookies or fields of the client's own, and the target's bytes go out as they
  /// are. With a `base_url` every request goes there, and the authority of an absolute target becomes `Host`.
  /// Its connections have small buffers and windows, so that a stalled reader holds little.
  bool raw = false;
};

/// Each optional that is set replaces the client's setting.
struct request_options {
  std::optional<clock::duration> timeout = {};
  /// Added to the request's own. A `Content-Type` replaces that of a `typed_body`, and gains its multipart boundary.
  /// With `Expect: 100-continue`, the body waits for the server's word, for a second at most.
  http::headers headers = {};
  std::optional<clock::duration> head_timeout = {};
  std::optional<clock::duration> body_timeout = {};
  std::optional<std::size_t> max_buffered_body = {};
  std::optional<std::size_t> max_redirects = {};
  /// Sees each head as it came, interim ones and redirects too, after a status line such as "HTTP/1.1 200 OK".
  /// It runs on the connection's loop and may not block. What it throws fails the request.
  std::function<void(std::string_view status_line, const http::headers&)> on_head = {};
  /// Sees how much of the request's body the system has taken, on the connection's loop. It starts again from zero if
  /// the request is sent again.
  progress_callback on_upload = {};
  /// Sees how much of the final answer's body has been read, before any decoding, on the thread that ends each read.
  /// A streamed body keeps it until that is dropped.
  progress_callback on_download = {};
  /// Sees each phase begin, from `queued` on, and again for each redirect or repeat. It runs on the request's loop,
  /// perhaps inside the call, and never after the future has ended. It may not block. What it throws is logged.
  std::function<void(const phase_report&)> on_phase = {};
};

/// A counted handle to a pool of connections, for any thread. It can stand wherever an `http::handler` can.
/// Requests keep the pool alive, and its connections close when neither a handle nor a request is left.
///
/// A request borrows nothing. Any status is a value, and whatever else goes wrong, a bad URL too, fails the future.
/// Cancelling works in every phase. A request that is cancelled or fails has let go of its connection, and has waited
/// for the producer of its body, before its future ends. It ends `closed` if its loop stops.
///
/// A URL loses the white space around it, and "." and ".." in its path are resolved. Spaces and letters outside ASCII
/// are escaped, other escapes stay as they are, and the host is written in Punycode. A user and a password become
/// `Authorization`.
///
/// `dial`, middleware and a body's producer run on the request's loop, and so perhaps on several threads at once.
/// A streamed upload goes on while the response is read, and stops when that is whole. To be sent again, its first
/// 256 KiB are kept until the answer's head, if the request may go over HTTP/2, or is idempotent and has its body from
/// a peer. A request that HTTP/2 refuses ten times in a row is given up. A GOAWAY from a connection that has processed
/// other requests does not count as a refusal.
///
/// The client reads what curl and browsers do: bare LFs, folded fields, space before a colon or after a chunk's size,
/// and gzip data that lacks only its trailer. It does not reuse a connection whose framing it has forgiven.
///
/// Idle connections do not keep the `run()` of an `io_context` from returning.
class client {
 public:
  /// Runs each request on the caller's loop or, if the caller has none, on the loop of the thread that made the client.
  /// The constructors throw an `argument` error that names a bad option.
  client() : client(client_options()) {}
  explicit client(const client_options& options);
  /// Runs each request on a loop of `workers`: the caller's if that is one of them, and otherwise one per origin.
  explicit client(const runtime& workers, const client_options& options = {});

  // Never moved from, so that no handle is ever empty.
  client(const client&) noexcept = default;
  client& operator=(const client&) noexcept = default;
  ~client() = default;

  /// These resolve at the head, and stream the body. Dropping the body before its end gives the request up.
  xfuture<response> operator()(request outgoing, const request_options& options = {}) const {
    return send(outgoing, options, false);
  }
  xfuture<response> stream(std::string_view method, std::string_view url, body content = {},
                           const request_options& options = {}) const;
  xfuture<response> stream(std::string_view method, std::string_view url, typed_body content,
                           const request_options& options = {}) const;

  /// These read the whole body into memory. One that is past the limit fails them with `range`.
  xfuture<response> fetch(request outgoing, const request_options& options = {}) const {
    return send(outgoing, options, true);
  }
  xfuture<response> fetch(std::string_view method, std::string_view url, body content = {},
                          const request_options& options = {}) const;
  xfuture<response> fetch(std::string_view method, std::string_view url, typed_body content,
                          const request_options& options = {}) const;
  xfuture<response> get(std::string_view url, const request_options& options = {}) const {
    return fetch("GET", url, {}, options);
  }
  xfuture<response> head(std::string_view url, const request_options& options = {}) const {
    return fetch("HEAD", url, {}, options);
  }
  xfuture<response> del(std::string_view url, const request_options& options = {}) const {
    return fetch("DELETE", url, {}, options);
  }
  xfuture<response> post(std::string_view url, body content, const request_options& options = {}) const {
    return fetch("POST", url, std::move(content), options);
  }
  xfuture<response> post(std::string_view url, typed_body content, const request_options& options = {}) const {
    return fetch("POST", url, std::move(content), options);
  }
  xfuture<response> put(std::string_view url, body content, const request_options& options = {}) const {
    return fetch("PUT", url, std::move(content), options);
  }
  xfuture<response> put(std::string_view url, typed_body content, const request_options& options = {}) const {
    return fetch("PUT", url, std::move(content), options);
  }
  xfuture<response> patch(std::string_view url, body content, const request_options& options = {}) const {
    return fetch("PATCH", url, std::move(content), options);
  }
  xfuture<response> patch(std::string_view url, typed_body content, const request_options& options = {}) const {
    return fetch("PATCH", url, std::move(content), options);
  }

  /// A client with the same pool, whose requests pass through `layer` and then through any that this one has.
  /// It is middleware as a router takes it, runs on the request's loop, and sees a redirected request once. A URL's
  /// user and password have already moved to `Authorization`, so it can log the target.
  template <class F>
  [[nodiscard]] client with(F layer) const {
    return behind(router().use(std::move(layer)));
  }

 private:
  struct call;

  client behind(router middleware) const;
  xfuture<response> send(call&& made, const request_options& options) const;
  xfuture<response> send(request& outgoing, const request_options& options, bool buffered) const;

  xf::detail::counted<detail::client_core> core_;
  std::optional<handler> chain_;
};

/// Takes the connection from a client's response that is a 101, or a 2xx to a CONNECT. Whatever came after the head is
/// still in the stream. It has left the pool, and of the client's time limits only `write_timeout` holds for it.
/// Throws a `state` error for any other response, and the second time.
net::stream take_connection(response& switched);

/// The value of an `Authorization` field. Throws an `argument` error if `user` holds a colon.
std::string basic_credentials(std::string_view user, std::string_view password);
/// Where `link` leads from `page`, without a fragment, a user or a password. Its escapes stay as they are, the white
/// space around it goes, as do the tabs and line breaks inside it, and the host is in Punycode. The client follows a
/// `Location` by the same rules. Throws an `argument` error if that is not an HTTP URL.
std::string resolve_url(std::string_view page, std::string_view link);

/// Where a request was when it failed or was cancelled. Nothing for an error that is not a client's.
std::optional<request_phase> phase_of(const xf::error& failure) noexcept;
/// Whether `failure` is that of a request which no server can have acted on, so that it is safe to send again.
bool never_sent(const xf::error& failure) noexcept;

}  // namespace xf::http
