#include "dialling.hpp"

#include <xfuture/core.hpp>

#include "text.hpp"

namespace xfetch {
namespace {

namespace net = xf::net;

// The addresses that are left race as those of any name do.
xf::xfuture<net::stream> dial_in_family(std::string target, net::dial_options options, net::address_family family) {
  const xf::clock::time_point deadline = xf::clock::after(options.timeout);
  net::fixed_host host{.name = "*", .addresses = {}};
  const std::string name(trimmed(std::string_view(target).substr(0, target.rfind(':')), "[]"));
  const auto port = static_cast<std::uint16_t>(whole_number(target.substr(target.rfind(':') + 1)).value_or(0));
  options.on_phase(net::dial_phase::dns);
  const std::vector<net::address> found = co_await xf::timeout(options.resolver->lookup(name, port), deadline);
  for (const net::address& each : found) {
    if (each.family() == family) host.addresses.push_back(each.host());
  }
  if (host.addresses.empty()) {
    throw xf::exception(xf::error_kind::not_found, name,
                        family == net::address_family::ipv4 ? "it has no IPv4 address" : "it has no IPv6 address");
  }
  options.resolver.emplace(net::resolver_options{.hosts = {host}});
  options.timeout = std::max(deadline - xf::clock::now(), xf::clock::duration(1));
  co_return co_await net::dial(target, options);
}

}  // namespace

decltype(xf::http::client_options::dial) dial_for(const flags& given) {
  if (!given.unix_socket.empty()) {
    return [path = net::address::parse(given.unix_socket)](
               std::string_view /*host*/, const net::dial_options& options) { return net::dial(path, options); };
  }
  if (given.family == net::address_family::none) return {};
  return [family = given.family](std::string_view target, const net::dial_options& options) {
    return target.starts_with("unix:") ? net::dial(target, options)
                                       : dial_in_family(std::string(target), options, family);
  };
}

}  // namespace xfetch
