#include <xfuture/http/proxy.hpp>

#include "conf/src/balancing.hpp"
#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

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

/// It goes on from what the route's proxy of the earlier reading has found out.
http::handler checked_proxy(const http::proxy_options& options, reading& context) {
  const auto made = context.keep_successor<http::reverse_proxy>("proxy " + options.name, options);
  context.loaded.options.background.push_back(made.checks());
  context.first_checks.emplace_back([made] { return made.check_now(); });
  return static_cast<const http::handler&>(made);
}

}  // namespace

http::handler read_proxy(const setting& proxy, const std::string& scope, reading& context) {
  proxy.allow_only({"upstreams", "balance", "host", "trusted_peers", "tls", "http2", "timeouts", "failure_pause",
                    "max_connections", "cookie", "health", "strip_prefix", "rewrite_location", "rewrite_cookie_path"});
  http::proxy_options options{.metrics = context.kept.metrics, .name = scope};
  const auto security = proxy.find("tls");
  options.tls = security ? read_client_tls(*security) : tls::client_context();
  read_upstreams(proxy.require("upstreams"), "url", [&](const std::string& target) {
    static_cast<void>(http::proxy({.upstreams = {target}, .tls = options.tls}));
  }).move_into(options);

  if (const auto balance = proxy.find("balance")) options.balance = read_balancing(*balance, true);
  if (const auto cookie = proxy.find("cookie")) options.cookie = cookie->text();
  if (const auto health = proxy.find("health")) options.health = read_health_check(*health);
  if (const auto given = proxy.find("strip_prefix")) options.strip_prefix = given->boolean();
  if (const auto given = proxy.find("rewrite_location")) options.rewrite_location = given->boolean();
  if (const auto given = proxy.find("rewrite_cookie_path")) options.rewrite_cookie_path = given->boolean();
  if (const auto host = proxy.find("host")) options.rewrite_host = host->choice({"client", "upstream"}) == "upstream";
  if (const auto peers = proxy.find("trusted_peers")) options.trusted_peers = read_ranges(*peers);
  if (const auto mode = proxy.find("http2")) options.http2 = read_http2_mode(*mode);
  if (const auto timeouts = proxy.find("timeouts")) read_upstream_timeouts(*timeouts, options);
  if (const auto pause = proxy.find("failure_pause")) options.failure_pause = pause->duration();
  if (const auto limit = proxy.find("max_connections")) options.max_connections = limit->whole_number(1, 1'000'000);
  return proxy.blame([&] { return options.health ? checked_proxy(options, context) : http::proxy(options); });
}

}  // namespace xf::conf::detail
