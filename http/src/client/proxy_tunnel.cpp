// HTTP's CONNECT, SOCKS 4 and 4a, and SOCKS 5 by RFC 1928 with the passwords of RFC 1929.
#include <array>
#include <vector>

#include <xfuture/core.hpp>

#include "http/src/client/proxy_server.hpp"
#include "http/src/h1/machine.hpp"

namespace xf::http::detail {
namespace {

enum socks5_login : std::uint8_t { no_login = 0, login_by_password = 2 };
enum socks5_address : std::uint8_t { socks_ipv4 = 1, socks_name = 3, socks_ipv6 = 4 };
constexpr std::uint8_t socks_connect = 1;
constexpr std::uint8_t socks4_granted = 90;

std::string octets(std::initializer_list<std::uint8_t> values) { return {values.begin(), values.end()}; }

std::string with_length(std::string_view text) { return octets({static_cast<std::uint8_t>(text.size())}).append(text); }

std::string port_octets(const url& where) {
  return octets({static_cast<std::uint8_t>(where.port() >> 8), static_cast<std::uint8_t>(where.port())});
}

[[noreturn]] void refuse_proxy_answer(std::string_view fault) {
  throw exception(error_kind::protocol, "the proxy's answer is malformed", fault);
}

xfuture<void> await_proxy(net::stream link, std::size_t unread) {
  if (!link.pullup(unread)) co_await link.wait(net::stream_condition::readable);
  if (link.buffer().size() < unread) throw exception(error_kind::closed, "", "the proxy closed the connection");
}

xfuture<void> open_http_tunnel(net::stream link, const url& where, const url& proxy, const client_options& options) {
  headers fields;
  if (!proxy.credentials().empty()) fields.add("Proxy-Authorization", proxy.credentials());
  if (const auto agent = options.headers.get("user-agent")) fields.add("User-Agent", *agent);
  const std::string target = where.host_and_port();
  const machine_options limits{role::client, {.head_size = options.max_head}};
  h1::machine protocol(limits);
  const stream_handle asking = protocol.open_stream();
  asking->send_head({.fields = fields, .method = "CONNECT", .authority = target, .target = target});
  net::detail::send_queue head;
  protocol.move_output(head);
  co_await link.send(head.front());

  for (message_event event; !event.head.starts_tunnel;) {
    const std::size_t used = protocol.next(link.buffer(), input_end::open, event);
    if (event.kind == event_kind::malformed) refuse_proxy_answer(event.fault.reason);
    const int status = event.head.status;
    if (event.kind != event_kind::head) {
      co_await await_proxy(link, link.buffer().size() + 1);
    } else if (status >= 300 || status == 101) {
      throw exception(status == 403 || status == 407 ? error_kind::permission : error_kind::io, "",
                      "the proxy answered " + std::to_string(status));
    } else {
      link.consume(used);
    }
  }
}

xfuture<std::vector<std::uint8_t>> receive_octets(net::stream link, std::size_t count) {
  co_await await_proxy(link, count);
  const std::string_view taken = link.buffer().substr(0, count);
  std::vector<std::uint8_t> values(taken.begin(), taken.end());
  link.consume(count);
  co_return values;
}

xfuture<void> open_socks4(net::stream link, const proxy_server& proxy, const url& where,
                          std::optional<net::address> ip) {
  if (ip && ip->family() != net::address_family::ipv4) {
    throw exception(error_kind::unsupported, "", "a SOCKS 4 proxy cannot reach an IPv6 address");
  }
  // The address 0.0.0.1 says that a name follows.
  std::string asked =
      octets({4, socks_connect}) + port_octets(where) + (ip ? ip_octets(ip->host()) : octets({0, 0, 0, 1}));
  asked.append(proxy.user).push_back('\0');
  if (!ip) asked.append(where.host()).push_back('\0');
  co_await link.send(std::move(asked));
  const auto answer = co_await receive_octets(link, 8);
  if (answer[0] != 0) refuse_proxy_answer("it is not SOCKS 4");
  if (answer[1] == socks4_granted) co_return;
  if (answer[1] == socks4_granted + 1) throw exception(error_kind::io, "", "the proxy refused, or could not connect");
  throw exception(error_kind::permission, "", "the proxy refused the user");
}

xfuture<void> log_in_to_socks5(net::stream link, const proxy_server& proxy) {
  const bool has_account = !proxy.address.credentials().empty();
  std::string offer = has_account ? octets({5, 2, no_login, login_by_password}) : octets({5, 1, no_login});
  co_await link.send(std::move(offer));
  const auto choice = co_await receive_octets(link, 2);
  if (choice[0] != 5) refuse_proxy_answer("it is not SOCKS 5");
  if (choice[1] == no_login) co_return;
  if (choice[1] != login_by_password || !has_account) {
    throw exception(error_kind::permission, "",
                    has_account ? "the proxy takes no login by password" : "the proxy wants a login");
  }
  std::string account = octets({1}) + with_length(proxy.user) + with_length(proxy.password);
  co_await link.send(std::move(account));
  const auto verdict = co_await receive_octets(link, 2);
  if (verdict[1] != 0) throw exception(error_kind::permission, "", "the proxy refused the user or the password");
}

[[noreturn]] void raise_socks5_refusal(std::uint8_t code) {
  constexpr std::array<std::string_view, 8> reasons = {"it failed",
                                                       "its rules do not allow the connection",
                                                       "the network is unreachable",
                                                       "the host is unreachable",
                                                       "the connection was refused",
                                                       "the time to live ran out",
                                                       "it does not make connections",
                                                       "it does not take that kind of address"};
  throw exception(code == 2 ? error_kind::permission : error_kind::io, "the proxy answered",
                  reasons[code <= reasons.size() ? code - 1 : 0]);
}

xfuture<void> open_socks5(net::stream link, const proxy_server& proxy, const url& where,
                          std::optional<net::address> ip) {
  co_await log_in_to_socks5(link, proxy);
  const socks5_address kind = !ip ? socks_name : ip->family() == net::address_family::ipv4 ? socks_ipv4 : socks_ipv6;
  std::string asked = octets({5, socks_connect, 0, kind}) + (ip ? ip_octets(ip->host()) : with_length(where.host())) +
                      port_octets(where);
  co_await link.send(std::move(asked));
  const auto answer = co_await receive_octets(link, 4);
  if (answer[0] != 5) refuse_proxy_answer("it is not SOCKS 5");
  if (answer[1] != 0) raise_socks5_refusal(answer[1]);

  // The rest is the address and the port that the proxy connects from.
  std::size_t address_size = answer[3] == socks_ipv4 ? 4 : 16;
  if (answer[3] == socks_name) {
    const auto length = co_await receive_octets(link, 1);
    address_size = length[0];
  } else if (answer[3] != socks_ipv4 && answer[3] != socks_ipv6) {
    refuse_proxy_answer("it has an unknown kind of address");
  }
  co_await receive_octets(link, address_size + 2);
}

}  // namespace

xfuture<void> proxy_server::open_tunnel(net::stream link, const url& where, std::optional<net::address> ip,
                                        const client_options& options) const {
  if (protocol == proxy_protocol::http) return open_http_tunnel(std::move(link), where, address, options);
  return (protocol == proxy_protocol::socks4 ? open_socks4 : open_socks5)(std::move(link), *this, where, std::move(ip));
}

}  // namespace xf::http::detail
