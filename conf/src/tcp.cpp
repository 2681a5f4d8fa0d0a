#include <map>
#include <mutex>

#include <xfuture/http/tcp_relay.hpp>

#include "conf/src/balancing.hpp"
#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

/// The relay that is in force at one address. Any thread.
class relay_slot {
 public:
  explicit relay_slot(const http::tcp_relay& first) noexcept : relay_(first) {}

  http::tcp_relay get() const {
    const std::lock_guard guard(mutex_);
    return relay_;
  }
  void set(http::tcp_relay next) {
    const std::lock_guard guard(mutex_);
    std::swap(relay_, next);
  }

 private:
  mutable std::mutex mutex_;
  http::tcp_relay relay_;
};

listed_upstreams read_relay_upstreams(const setting& list) {
  return read_upstreams(list, "address",
                        [](const std::string& target) { static_cast<void>(http::tcp_relay({.upstreams = {target}})); });
}

http::server_name_route read_server_name_route(const setting& route) {
  route.allow_only({"names", "upstreams"});
  http::server_name_route read;
  read_relay_upstreams(route.require("upstreams")).move_into(read);
  for (const setting& each : route.require("names").one_or_more_items()) {
    const http::server_name_route alone{{read.names.emplace_back(each.text())}, {read.upstreams.front()}};
    each.blame([&] { return http::tcp_relay({.server_names = {alone}}); });
  }
  return read;
}

void read_relay_limits(const setting& relay, http::tcp_relay_options& into) {
  if (const auto allow = relay.find("allow")) into.allow = read_allowed_ranges(*allow);
  if (const auto timeouts = relay.find("timeouts")) {
    timeouts->allow_only({"connect", "handshake", "idle"});
    read_timeout(*timeouts, "connect", into.connect_timeout);
    read_timeout(*timeouts, "handshake", into.handshake_timeout);
    read_timeout(*timeouts, "idle", into.idle_timeout);
  }
  if (const auto limit = relay.find("max_connections")) into.max_connections = limit->whole_number(1, 1'000'000'000);
  if (const auto limit = relay.find("max_connections_per_client")) {
    into.max_connections_per_client = limit->whole_number(1, 1'000'000'000);
  }
}

http::tcp_relay_options read_relay_options(const setting& relay, const std::string& address, reading& context) {
  http::tcp_relay_options options{.metrics = context.kept.metrics, .name = address};
  if (const auto name = relay.find("name")) options.name = name->text();
  if (const auto routes = relay.find("server_names")) {
    for (const setting& each : routes->items()) options.server_names.push_back(read_server_name_route(each));
  }
  if (options.server_names.empty() || relay.find("upstreams")) {
    read_relay_upstreams(relay.require("upstreams")).move_into(options);
  }
  if (const auto balance = relay.find("balance")) options.balance = read_balancing(*balance, false);
  if (const auto health = relay.find("health")) options.health = read_health_check(*health);
  if (const auto pause = relay.find("failure_pause")) options.failure_pause = pause->duration();
  if (const auto security = relay.find("tls")) options.tls = read_tls(*security, address, context);
  if (const auto version = relay.find("send_proxy_protocol")) {
    using enum http::proxy_protocol_version;
    options.send_proxy_protocol = version->choice({"v1", "v2"}) == "v1" ? v1 : v2;
  }
  read_relay_limits(relay, options);
  return options;
}

/// Makes the relay, as the successor of the one in force under `key`, which it replaces once this reading is.
std::shared_ptr<relay_slot> install_relay(const http::tcp_relay_options& options, const std::string& key,
                                          reading& context) {
  std::shared_ptr<relay_slot> slot = context.earlier_part<std::shared_ptr<relay_slot>>(key).value_or(nullptr);
  const http::tcp_relay made = slot ? http::tcp_relay(options, slot->get()) : http::tcp_relay(options);
  if (!slot) slot = std::make_shared<relay_slot>(made);
  context.kept.parts[key] = slot;
  context.updates.emplace_back([slot, made] { slot->set(made); });
  if (options.health) {
    context.loaded.options.background.push_back(made.checks());
    context.first_checks.emplace_back([made] { return made.check_now(); });
  }
  return slot;
}

}  // namespace

void add_relays(const setting& list, reading& context) {
  std::vector<http::endpoint>& endpoints = context.loaded.options.listeners;
  std::map<std::string, std::string> places_by_address;
  for (std::size_t index = 0; index < endpoints.size(); ++index) {
    places_by_address.emplace(endpoints[index].address, "listeners[" + std::to_string(index) + ']');
  }
  std::map<std::string, int> repeats;
  for (const setting& relay : list.items()) {
    relay.allow_only({"address", "name", "upstreams", "server_names", "balance", "health", "failure_pause", "allow",
                      "tls", "send_proxy_protocol", "proxy_protocol_from", "timeouts", "max_connections",
                      "max_connections_per_client"});
    http::endpoint where{.address = read_own_address(relay, places_by_address)};
    if (const auto peers = relay.find("proxy_protocol_from")) where.proxy_protocol_from = read_ranges(*peers);

    const http::tcp_relay_options options = read_relay_options(relay, where.address, context);
    // Relays on port 0 share an address, and pair up in their order.
    const std::string key = "tcp " + where.address + ' ' + std::to_string(repeats[where.address]++);
    where.on_connection = [slot = relay.blame([&] { return install_relay(options, key, context); })](
                              net::stream client) { return slot->get()(std::move(client)); };
    endpoints.push_back(std::move(where));
  }
}

}  // namespace xf::conf::detail
