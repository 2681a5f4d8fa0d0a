#include <map>

#include "conf/src/certificates.hpp"
#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

constexpr std::string_view passed_socket_prefix = "systemd:";

tls::identity read_identity(const setting& files) {
  tls::identity named{files.require("cert").path(), files.require("key").path()};
  if (const auto file = files.find("key_password_file")) named.key_password = read_secret_file(*file);
  return named;
}

tls::server_context make_tls_context(const setting& security, const std::string& address, reading& context) {
  if (security.is(node::type::string) && security.text() == "self-signed") {
    return context.keep(security.place() + address, [] { return tls::server_context::self_signed(); });
  }
  if (!security.is(node::type::object)) security.expected(R"("self-signed", or an object with cert and key)");
  tls::server_options options = read_tls_files(security);
  if (security.find("acme")) return acme_context(security, options, context);
  const tls::identity first = options.more_certificates.front();
  options.more_certificates.erase(options.more_certificates.begin());
  return security.blame([&] { return tls::server_context::from_files(first.cert, first.key, options); });
}

}  // namespace

tls::server_context read_tls(const setting& security, const std::string& address, reading& context) {
  return context.certificates.contexts.emplace_back(make_tls_context(security, address, context));
}

tls::server_options read_tls_files(const setting& security) {
  security.allow_only({"cert", "key", "key_password_file", "more_certificates", "client_ca", "acme"});
  tls::server_options options;
  if (!security.find("acme") || security.find("cert") || security.find("key") || security.find("key_password_file")) {
    options.key_password = options.more_certificates.emplace_back(read_identity(security)).key_password;
  }
  if (const auto more = security.find("more_certificates")) {
    for (const setting& each : more->items()) {
      each.allow_only({"cert", "key", "key_password_file"});
      options.more_certificates.push_back(read_identity(each));
    }
  }
  if (const auto issuers = security.find("client_ca")) options.client_ca_file = issuers->path();
  return options;
}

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
  for (const setting& listener : list.items()) {
    listener.allow_only({"address", "tls", "proxy_protocol_from", "name", "redirect_to_https"});
    http::endpoint where{.address = read_own_address(listener, places_by_address)};
    read_listener_role(listener, where, context);
    if (const auto security = listener.find("tls")) where.tls = read_tls(*security, where.address, context);
    if (const auto peers = listener.find("proxy_protocol_from")) where.proxy_protocol_from = read_ranges(*peers);
    endpoints.push_back(std::move(where));
  }
  if (endpoints.empty()) list.refuse("there must be at least one");
  return endpoints;
}

}  // namespace xf::conf::detail
