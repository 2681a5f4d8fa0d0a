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
  /// The peers whose `Forwarded`, `X-Forwarded-*` and `X-Real-IP` fields go on. Those of any other are dropped.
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
  /// proxy gives each client a random cookie of its own.
  std::string cookie = {};
  /// Only for a `reverse_proxy`. With checks, a name that has several addresses is several upstreams, and follows DNS.
  std::optional<health_check> health = {};
  std::optional<metric_registry> metrics = {};  ///< where the checks report
  std::string name = "proxy";                   ///< for the metrics and the log of the checks

  bool strip_prefix = true;  ///< whether the upstream gets the path without the prefixes of the mounts
  /// Whether an address of the upstream's in `Location`, `Content-Location` or `Refresh` becomes the client's for it.
  bool rewrite_location = false;
  bool rewrite_cookie_path = false;  ///< the same for the `Path` of each `Set-Cookie`
};

/// A reverse proxy, which streams both ways. It may be called on any loops at once, and uses the caller's.
/// An upstream's failure is a 502, 503 or 504, or else breaks the answer's body. Cancelling reaches the upstream.
/// Throws an `argument` error that names a bad option.
handler proxy(const proxy_options& options);

/// The same handler, for a proxy that has health checks. A copyable handle for any thread.
class reverse_proxy : public handler {
 public:
  explicit reverse_proxy(const proxy_options& options);
  /// Goes on from what `earlier` knows of the upstreams that both have, and takes its place in the metrics if both have
  /// the same name. `earlier` works as before.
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
