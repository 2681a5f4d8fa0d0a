#include <map>

#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

constexpr std::uint64_t largest_head = std::uint64_t{16} << 20;
constexpr std::uint64_t largest_body = std::uint64_t{1} << 50;

tls::server_context read_tls(const setting& security) {
  if (security.is(node::type::string) && security.text() == "self-signed") return tls::server_context::self_signed();
  if (!security.is(node::type::object)) security.expected(R"("self-signed", or an object with cert and key)");
  security.allow_only({"cert", "key"});
  const std::string cert = security.require("cert").path();
  const std::string key = security.require("key").path();
  return security.blame([&] { return tls::server_context::from_files(cert, key); });
}

}  // namespace

net::address read_address(const setting& address) {
  const std::string& text = address.text();
  net::address parsed = address.blame([&] { return net::address::parse(text); });
  if (parsed.family() != net::address_family::unix_socket || parsed.host().starts_with('@')) return parsed;
  return address.blame([&] { return net::address::parse("unix:" + address.resolve(parsed.host())); });
}

void read_timeout(const setting& timeouts, std::string_view key, clock::duration& into) {
  const std::optional<setting> timeout = timeouts.find(key);
  if (!timeout) return;
  into = timeout->duration();
  if (into == clock::duration::zero()) timeout->expected("a time above zero");
}

std::vector<http::endpoint> read_listeners(const setting& list) {
  std::vector<http::endpoint> endpoints;
  std::map<std::string, std::string> places_by_address;
  for (const setting& listener : list.items()) {
    listener.allow_only({"address", "tls"});
    const setting address = listener.require("address");
    const net::address where = read_address(address);
    const bool is_any_port = where.port() == 0 && where.family() != net::address_family::unix_socket;
    const auto [first, is_new] = places_by_address.emplace(where.text(), listener.place());
    if (!is_new && !is_any_port) address.refuse(where.text() + " is also the address of " + first->second);

    endpoints.push_back({.address = where.text()});
    if (const auto security = listener.find("tls")) endpoints.back().tls = read_tls(*security);
  }
  if (endpoints.empty()) list.refuse("there must be at least one");
  return endpoints;
}

void read_limits(const setting& limits, http::server_options& into) {
  limits.allow_only({"max_head_size", "max_target_size", "max_body", "max_buffered_body", "max_decoded_body",
                     "max_json_depth", "max_form_parts", "max_connections", "max_streams"});
  if (const auto limit = limits.find("max_head_size")) into.max_head_size = limit->size(largest_head);
  if (const auto limit = limits.find("max_target_size")) into.max_target_size = limit->size(largest_head);
  if (const auto limit = limits.find("max_body")) into.max_body = limit->size(largest_body);
  if (const auto limit = limits.find("max_buffered_body")) into.max_buffered_body = limit->size(largest_body);
  if (const auto limit = limits.find("max_decoded_body")) into.max_decoded_body = limit->size(largest_body);
  if (const auto limit = limits.find("max_form_parts")) into.max_form_parts = limit->whole_number(1, 1'000'000);
  if (const auto limit = limits.find("max_json_depth")) into.max_json_depth = limit->whole_number(1, 10'000);
  if (const auto limit = limits.find("max_connections")) into.max_connections = limit->whole_number(1, 1'000'000'000);
  if (const auto limit = limits.find("max_streams")) into.max_streams = limit->whole_number(1, 1'000'000);
}

void read_timeouts(const setting& timeouts, http::server_options& into) {
  timeouts.allow_only({"handshake", "head", "body", "write", "idle", "shutdown", "shutdown_delay"});
  read_timeout(timeouts, "handshake", into.handshake_timeout);
  read_timeout(timeouts, "head", into.head_timeout);
  read_timeout(timeouts, "body", into.body_timeout);
  read_timeout(timeouts, "write", into.write_timeout);
  read_timeout(timeouts, "idle", into.idle_timeout);
  if (const auto timeout = timeouts.find("shutdown")) into.shutdown_timeout = timeout->duration();
  if (const auto delay = timeouts.find("shutdown_delay")) into.shutdown_delay = delay->duration();
}

}  // namespace xf::conf::detail
