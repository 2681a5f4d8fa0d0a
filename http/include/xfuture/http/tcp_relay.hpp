#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/core/metrics.hpp>
#include <xfuture/http/background.hpp>
#include <xfuture/http/balancing.hpp>
#include <xfuture/net/address_range.hpp>
#include <xfuture/net/resolver.hpp>
#include <xfuture/net/stream.hpp>
#include <xfuture/tls/context.hpp>

namespace xf::http {

enum class proxy_protocol_version : std::uint8_t { none, v1, v2 };

/// The upstreams for the TLS clients that ask for one of some names. The last three are as in `tcp_relay_options`.
struct server_name_route {
  /// Such as "db.shop.test", or "*.shop.test" for all below that. An exact name wins, and then the longest wildcard.
  std::vector<std::string> names = {};
  std::vector<std::string> upstreams = {};
  std::vector<std::string> backups = {};
  std::vector<upstream_weight> weights = {};
};

/// Times must be positive, apart from `failure_pause`. The namesakes of `proxy_options` mean the same here.
struct tcp_relay_options {
  /// As "HOST:PORT" or "unix:PATH". With `server_names` they get the other clients, who are refused if there is none.
  std::vector<std::string> upstreams = {};
  std::vector<std::string> backups = {};
  std::vector<upstream_weight> weights = {};
  balancing balance = balancing::round_robin;
  std::optional<health_check> health = {};  ///< a `path` is asked for in plain HTTP/1.1

  std::optional<std::vector<net::address_range>> allow = {};  ///< if it is set, the only clients that get through
  std::optional<xf::tls::server_context> tls = {};            ///< ends TLS, after `allow`; upstreams get plain bytes
  /// With these the client must speak first. Without `tls`, its handshake goes on to the upstream untouched.
  std::vector<server_name_route> server_names = {};
  /// A header that tells each upstream who the client is. Health checks send one that names none.
  proxy_protocol_version send_proxy_protocol = proxy_protocol_version::none;

  clock::duration connect_timeout = std::chrono::seconds(5);     ///< for each upstream that is tried
  clock::duration handshake_timeout = std::chrono::seconds(10);  ///< for TLS, or for the client to name its server
  clock::duration idle_timeout = std::chrono::hours(1);          ///< while nothing passes either way
  clock::duration failure_pause = std::chrono::seconds(10);
  std::size_t max_connections = 100'000;       ///< on all loops together; one more is reset
  std::size_t max_connections_per_client = 0;  ///< from one IPv4 address or one IPv6 /64; zero is no limit

  std::optional<net::resolver> resolver = {};
  std::optional<metric_registry> metrics = {};
  std::string name = "tcp";  ///< for the metrics and the log
};

/// Relays connections of any protocol to upstreams, which it chooses and checks as the reverse proxy does.
/// Give it to a server as `endpoint::on_connection`, or to `net::serve`. A copyable handle for any thread.
///
/// In a server, the limits on connections and `write_timeout` apply too. Behind a balancer, set the endpoint's
/// `proxy_protocol_from`, so that `allow`, `client_hash` and the PROXY header go by the real client. A client's refusal
/// or fault is logged only as `debug`.
class tcp_relay {
 public:
  /// Throws an `argument` error that names a bad option.
  explicit tcp_relay(const tcp_relay_options& options);
  /// As for a `reverse_proxy`. The connections of `earlier` go on, and count against the limits of both.
  tcp_relay(const tcp_relay_options& options, const tcp_relay& earlier);
  // Never moved from, so that no handle is ever empty.
  tcp_relay(const tcp_relay&) noexcept = default;
  tcp_relay& operator=(const tcp_relay&) noexcept = default;
  ~tcp_relay() = default;

  /// Takes over a connection on this thread's loop, and resolves once that and its upstream's are closed. A refusal or
  /// a peer's fault resets it, and is no failure. Cancelling resets both. It borrows nothing.
  xfuture<void> operator()(net::stream client) const;

  /// As those of `reverse_proxy`.
  background_work checks() const;
  xfuture<void> check_now() const;

 private:
  struct parts;

  std::shared_ptr<const parts> parts_;
};

}  // namespace xf::http
