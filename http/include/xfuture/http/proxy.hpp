#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/core/metrics.hpp>
#include <xfuture/http/background.hpp>
#include <xfuture/http/balancing.hpp>
#include <xfuture/http/client.hpp>
#include <xfuture/http/handler.hpp>
#include <xfuture/net/address_range.hpp>
#include <xfuture/net/resolver.hpp>
#include <xfuture/tls/context.hpp>

namespace xf::http {
namespace detail {
class health_checker;
}

/// Sizes and times must be positive, apart from `failure_pause`.
struct proxy_options {
  /// URLs such as "http://10.0.0.1:9001", whose path is put before each request's, or "unix:PATH".
  std::vector<std::string> upstreams = {};
  balancing balance = balancing::round_robin;
  /// The peers whose `Forwarded`, `X-Forwarded-*` and `X-Real-IP` fields go on. Those of any other are dropped,
  /// in any spelling, and the fields that the proxy writes then describe `origin_of` the request. A trusted peer's own
  /// address is added to its `X-Forwarded-For`. A peer with no IP address is "unknown".
  std::vector<net::address_range> trusted_peers = {};
  bool rewrite_host = false;  ///< whether `Host` names the upstream, in place of what the client asked for
  std::optional<xf::tls::client_context> tls = {};  ///< for HTTPS upstreams; without one, the system's authorities
  std::optional<net::resolver> resolver = {};
  http2_mode http2 = http2_mode::negotiated;  ///< with the upstreams; gRPC without TLS needs `prior_knowledge`

  clock::duration connect_timeout = std::chrono::seconds(5);  ///< for the name, the connection and TLS
  clock::duration head_timeout = std::chrono::seconds(60);    ///< from the request's end to that of the answer's head
  clock::duration body_timeout = std::chrono::seconds(60);    ///< while an upstream neither takes nor gives a body
  clock::duration idle_timeout = std::chrono::seconds(60);    ///< of a connection in the pool
  clock::duration tunnel_timeout = std::chrono::hours(1);     ///< while nothing passes through a tunnel
  clock::duration failure_pause = std::chrono::seconds(10);   ///< how long an upstream that has failed is skipped
  std::size_t max_connections = 10'000;  ///< from one loop to one upstream; further requests wait for one

  std::vector<std::string> backups = {};  ///< further upstreams, for when none of the others is left
  /// The share of each upstream or backup that it names, from 1 to 100. The others have 1.
  std::vector<upstream_weight> weights = {};
  /// For `cookie_hash`: a cookie that the app sets. A request without it goes by `client_hash`. If this is empty, the
  /// proxy gives each client a random session cookie of its own, `xf_upstream`.
  std::string cookie = {};
  /// Only for a `reverse_proxy`. With checks, a name that has several addresses is several upstreams, and follows DNS.
  std::optional<health_check> health = {};
  std::optional<metric_registry> metrics = {};  ///< where the checks report
  std::string name = "proxy";                   ///< for the metrics and the log of the checks

  bool strip_prefix = true;  ///< whether the upstream gets the path without the prefixes of the mounts
  /// Whether an address of the upstream's in `Location`, `Content-Location` or `Refresh` becomes the client's for it.
  /// The mount takes the place of the path in the upstream's URL. What lies outside that path, a relative link and
  /// another site's are left alone. A GET of the mount without its last slash is redirected, for the sake of relative
  /// links. Leave this off for an app that writes its public prefix itself, or it gets that twice.
  bool rewrite_location = false;
  /// The same for the `Path` of each `Set-Cookie`. A `__Host-` cookie keeps its own, as browsers demand.
  bool rewrite_cookie_path = false;
};

/// A reverse proxy, which streams both ways. It may be called on any loops at once, and uses the caller's.
/// An upstream's failure is a 502, 503 or 504, or else breaks the answer's body. Cancelling reaches the upstream.
/// Throws an `argument` error that names a bad option. It ignores `http_proxy` and `https_proxy`.
///
/// Fields and trailers go on in order, and so do interim answers. These are the exceptions:
///
/// - `Connection` and the fields that it names, `Keep-Alive`, `Transfer-Encoding`, `Upgrade`, `Proxy-Connection`,
///   `Proxy-Authorization` and `Proxy-Authenticate` are dropped both ways, and `TE` is cut down to "trailers".
/// - A field that is dropped from a head is dropped from the trailers too.
/// - `Via` is added both ways. `Max-Forwards` is counted down, and at zero OPTIONS gets a 204 and TRACE a 501.
/// - After `Expect: 100-continue`, the body is asked for once the upstream asks, or after a second.
/// - The end of a request is held back until its stream has ended well, so one with a wrong length never arrives whole.
/// - HTTP/1.1 has trailers only after a chunked body. So a message keeps its length and loses its trailers, unless a
///   `Trailer` field announces them, or a client sends `TE: trailers` for the streamed answer of an HTTP/2 upstream.
///
/// A path is a 400 if some reading of it leads to middleware that the request has not passed, or climbs out of its
/// mount or of a parameter of its pattern. The readings resolve dot segments, merge slashes, decode `%2F` or decode
/// twice, take a backslash for a slash, drop ";parameters" and ignore letter case, in any order. Only middleware on a
/// router that is itself the target of a mount or a route is known as a guard.
///
/// After a 101 it relays bytes until both sides have finished. It ignores an offer of `h2c`, whose requests would pass
/// no route, and refuses a plain CONNECT. In a shutdown, a WebSocket's client is sent a close frame of 1001 between two
/// frames, and any other tunnel runs until the deadline.
///
/// After an upstream's pause, one request tries it again. A good check does not shorten a pause for failed answers. An
/// idempotent request that meets a dead connection from the pool is repeated once on a new one.
///
/// What a request makes it hold counts in the server's `max_memory`, and is less than 128 KiB for a stalled reader. For
/// that, a stream from an HTTP/2 upstream has a window of 48 KiB, which bounds what a download moves in a round trip.
/// Up to 256 KiB of an upload are kept to send again, unless memory is short, or more than 16 KiB are kept and the
/// upstream takes nothing for 1 s.
handler proxy(const proxy_options& options);

/// The same handler, for a proxy that has health checks. A copyable handle for any thread.
class reverse_proxy : public handler {
 public:
  explicit reverse_proxy(const proxy_options& options);
  /// Goes on from what `earlier` knows of the upstreams that both have, and takes its place in the metrics if both have
  /// the same name. `earlier` works as before. An upstream that is new gets no request until it has passed a check,
  /// unless no other can serve.
  reverse_proxy(const proxy_options& options, const reverse_proxy& earlier);
  // Never moved from, so that no handle is ever empty.
  reverse_proxy(const reverse_proxy&) noexcept = default;
  reverse_proxy& operator=(const reverse_proxy&) noexcept = default;
  ~reverse_proxy() = default;

  /// Nothing is checked unless this runs: add it to `server_options::background`. It begins with a check of each
  /// upstream, unless `check_now` has just made one, and ends at once if the options have no `health`.
  background_work checks() const;
  /// Checks each upstream once, on this thread's loop, and resolves whatever it finds. As `server_options::on_start`,
  /// it keeps even the first requests from an upstream that is down. Cancelling leaves the rest unchecked.
  xfuture<void> check_now() const;

 private:
  reverse_proxy(const proxy_options& options, const std::shared_ptr<detail::health_checker>& checker);

  std::shared_ptr<detail::health_checker> checker_;
};

}  // namespace xf::http
