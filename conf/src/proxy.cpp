#include <xfuture/http/proxy.hpp>

#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

std::string read_upstream(const setting& upstream, const http::proxy_options& others) {
  const std::string target = upstream.text().starts_with("unix:") ? read_address(upstream).text() : upstream.text();
  // Alone, so that a refusal names its place.
  upstream.blame([&] { return http::proxy({.upstreams = {target}, .tls = others.tls}); });
  return target;
}

void read_upstream_timeouts(const setting& timeouts, http::proxy_options& into) {
  timeouts.allow_only({"connect", "head", "body", "idle", "tunnel"});
  read_timeout(timeouts, "connect", into.connect_timeout);
  read_timeout(timeouts, "head", into.head_timeout);
  read_timeout(timeouts, "body", into.body_timeout);
  read_timeout(timeouts, "idle", into.idle_timeout);
  read_timeout(timeouts, "tunnel", into.tunnel_timeout);
}

http::http2_mode read_http2_mode(const setting& mode) {
  const std::string_view chosen = mode.choice({"negotiated", "prior_knowledge", "off"});
  if (chosen == "off") return http::http2_mode::off;
  return chosen == "negotiated" ? http::http2_mode::negotiated : http::http2_mode::prior_knowledge;
}

}  // namespace

tls::client_context read_client_tls(const setting& security) {
  security.allow_only({"ca", "cert", "key", "key_password_file"});
  tls::client_options options;
  if (const auto file = security.find("ca")) options.ca_file = file->path();
  if (security.find("cert") || security.find("key") || security.find("key_password_file")) {
    options.cert_file = security.require("cert").path();
    options.key_file = security.require("key").path();
  }
  if (const auto file = security.find("key_password_file")) options.key_password = read_secret_file(*file);
  return security.blame([&] { return tls::client_context(options); });
}

http::handler read_proxy(const setting& proxy) {
  proxy.allow_only({"upstreams", "balance", "host", "trusted_peers", "tls", "http2", "timeouts", "failure_pause",
                    "max_connections"});
  http::proxy_options options;
  const auto security = proxy.find("tls");
  options.tls = security ? read_client_tls(*security) : tls::client_context();
  const setting upstreams = proxy.require("upstreams");
  for (const setting& each : upstreams.items()) options.upstreams.push_back(read_upstream(each, options));
  if (options.upstreams.empty()) upstreams.refuse("there must be at least one");

  if (const auto balance = proxy.find("balance");
      balance && balance->choice({"round_robin", "fewest_in_flight"}) != "round_robin") {
    options.balance = http::balancing::fewest_in_flight;
  }
  if (const auto host = proxy.find("host")) options.rewrite_host = host->choice({"client", "upstream"}) == "upstream";
  if (const auto peers = proxy.find("trusted_peers")) options.trusted_peers = read_ranges(*peers);
  if (const auto mode = proxy.find("http2")) options.http2 = read_http2_mode(*mode);
  if (const auto timeouts = proxy.find("timeouts")) read_upstream_timeouts(*timeouts, options);
  if (const auto pause = proxy.find("failure_pause")) options.failure_pause = pause->duration();
  if (const auto limit = proxy.find("max_connections")) options.max_connections = limit->whole_number(1, 1'000'000);
  return http::proxy(options);
}

}  // namespace xf::conf::detail
