#include <map>

#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

constexpr std::string_view passed_socket_prefix = "systemd:";

}  // namespace

net::address read_address(const setting& address) {
  const std::string& text = address.text();
  net::address parsed = address.blame([&] { return net::address::parse(text); });
  if (parsed.family() != net::address_family::unix_socket || parsed.host().starts_with('@')) return parsed;
  return address.blame([&] { return net::address::parse("unix:" + address.resolve(parsed.host())); });
}

std::vector<net::address_range> read_ranges(const setting& list) {
  std::vector<net::address_range> ranges;
  for (const setting& each : list.items()) {
    const std::string& range = each.text();
    ranges.push_back(each.blame([&] { return net::address_range(range); }));
  }
  return ranges;
}

std::string read_own_address(const setting& listener, std::map<std::string, std::string>& places_by_address) {
  const setting address = listener.require("address");
  if (address.text() == passed_socket_prefix) address.expected(R"(a socket's name or index, as in "systemd:web")");
  const bool is_passed = address.text().starts_with(passed_socket_prefix);
  std::string text = is_passed ? address.text() : read_address(address).text();
  const bool is_any_port = !is_passed && !text.starts_with("unix:") && text.ends_with(":0");
  const auto [first, is_new] = places_by_address.emplace(text, listener.place());
  if (!is_new && !is_any_port) address.refuse(text + " is also the address of " + first->second);
  return text;
}

std::vector<http::endpoint> read_listeners(const setting& list, reading& context) {
  std::vector<http::endpoint> endpoints;
  std::map<std::string, std::string> places_by_address;
  for (const setting& listener : list.one_or_more_items()) {
    listener.allow_only({"address", "tls", "proxy_protocol_from", "name", "redirect_to_https"});
    http::endpoint where{.address = read_own_address(listener, places_by_address)};
    read_listener_role(listener, where, context);
    if (const auto security = listener.find("tls")) where.tls = read_tls(*security, where.address, context);
    if (const auto peers = listener.find("proxy_protocol_from")) where.proxy_protocol_from = read_ranges(*peers);
    endpoints.push_back(std::move(where));
  }
  return endpoints;
}

}  // namespace xf::conf::detail
