#include "http/src/relay/proxy_greeting.hpp"

#include "net/internal/address_text.hpp"
#include "net/internal/native_address.hpp"

namespace xf::http::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view binary_signature = "\r\n\r\n\0\r\nQUIT\n"sv;
constexpr std::string_view mapped_ipv4_prefix = "\0\0\0\0\0\0\0\0\0\0\xff\xff"sv;

bool is_ipv4(const net::address& end) noexcept { return end.family() == net::address_family::ipv4; }
bool is_ipv6(const net::address& end) noexcept { return end.family() == net::address_family::ipv6; }

std::string two_bytes(std::size_t number) { return {static_cast<char>(number >> 8), static_cast<char>(number & 0xff)}; }

std::string ip_as_bytes(const net::address& end, bool as_ipv6) {
  const auto& ip = net::detail::native_address::ip_of(end);
  std::string written(as_ipv6 && is_ipv4(end) ? mapped_ipv4_prefix : "");
  return written.append(ip.begin(), ip.begin() + (as_ipv6 && !is_ipv4(end) ? 16 : 4));
}

std::string ip_as_text(const net::address& end, bool as_ipv6) {
  net::detail::ip_room room;
  if (!is_ipv4(end) && !is_ipv6(end)) return as_ipv6 ? "::" : "0.0.0.0";
  return std::string(as_ipv6 && is_ipv4(end) ? "::ffff:" : "").append(net::detail::ip_text(end, room));
}

}  // namespace

// Behind another balancer, the client's family need not be that of the socket, which may even have no IP address.
std::string proxy_greeting(proxy_protocol_version version, const net::address& client, const net::address& server) {
  if (version == proxy_protocol_version::none || (!is_ipv4(client) && !is_ipv6(client))) return proxy_greeting(version);
  const bool as_ipv6 = is_ipv6(client) || is_ipv6(server);
  if (version == proxy_protocol_version::v1) {
    return (as_ipv6 ? "PROXY TCP6 " : "PROXY TCP4 ") + ip_as_text(client, as_ipv6) + ' ' + ip_as_text(server, as_ipv6) +
           ' ' + std::to_string(client.port()) + ' ' + std::to_string(server.port()) + "\r\n";
  }
  const std::string ends =
      ip_as_bytes(client, as_ipv6) + ip_as_bytes(server, as_ipv6) + two_bytes(client.port()) + two_bytes(server.port());
  constexpr std::size_t tcp_over_ipv4 = 0x2111;
  constexpr std::size_t tcp_over_ipv6 = 0x2121;
  return std::string(binary_signature) + two_bytes(as_ipv6 ? tcp_over_ipv6 : tcp_over_ipv4) + two_bytes(ends.size()) +
         ends;
}

std::string proxy_greeting(proxy_protocol_version version) {
  if (version == proxy_protocol_version::none) return {};
  if (version == proxy_protocol_version::v1) return "PROXY UNKNOWN\r\n";
  constexpr std::size_t local_connection = 0x2000;
  return std::string(binary_signature) + two_bytes(local_connection) + two_bytes(0);
}

}  // namespace xf::http::detail
