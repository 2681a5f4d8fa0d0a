#include "http/src/client/connector.hpp"

#include <algorithm>

#include <xfuture/core.hpp>
#include <xfuture/tls/stream.hpp>

namespace xf::http::detail {
namespace {

// A relay has a connection for each of its own clients, who decide how long that stays full.
constexpr std::size_t buffer_of_a_relay = std::size_t{64} * 1024;

clock::duration time_left(clock::time_point deadline) { return std::max(deadline - clock::now(), clock::duration(1)); }

xfuture<net::stream> start_tls(net::stream plain, const url& where, const client_options& options, http2_mode mode,
                               clock::time_point deadline) {
  tls::connect_options securing{
      .timeout = time_left(deadline), .context = options.tls, .server_name = std::string(where.host())};
  if (mode != http2_mode::off) securing.alpn.emplace_back("h2");
  if (mode != http2_mode::prior_knowledge) securing.alpn.emplace_back("http/1.1");
  return tls::connect(std::move(plain), securing);
}

// The address that a SOCKS proxy is given, or nothing if it gets the name. Only one can be tried, and IPv4 is the one
// that every proxy reaches.
xfuture<std::optional<net::address>> address_for_socks(const url& where, const proxy_server& proxy,
                                                       const client_options& options) {
  if (proxy.resolves_names && !where.host_is_address()) co_return std::nullopt;
  const std::vector<net::address> found = co_await resolver_of(options).lookup(where.host(), where.port());
  const auto ipv4 = std::ranges::find(found, net::address_family::ipv4, &net::address::family);
  co_return ipv4 != found.end() ? *ipv4 : found.front();
}

xfuture<net::stream> dial_first_stop(call_state& request, const proxy_server* proxy, clock::duration timeout) {
  const client_options& options = request.options();
  net::dial_options dialling{
      .timeout = timeout,
      .stream = {.write_timeout = options.write_timeout},
      .resolver = options.dial ? options.resolver : resolver_of(options),
      .on_phase = [&request](net::dial_phase now) {
        request.enter(now == net::dial_phase::dns ? request_phase::resolving : request_phase::connecting);
      }};
  if (options.raw) dialling.stream.read_buffer = dialling.stream.high_water = buffer_of_a_relay;
  const std::string first_stop = proxy != nullptr && !proxy->socket_path.empty()
                                     ? "unix:" + proxy->socket_path
                                     : (proxy != nullptr ? proxy->address : request.message.where).host_and_port();
  request.phase = request_phase::connecting;
  if (options.dial) request.enter(request_phase::connecting);  // which may tell of no phase itself
  xfuture<net::stream> dialled = options.dial ? options.dial(first_stop, dialling) : net::dial(first_stop, dialling);
  co_return co_await std::move(dialled);
}

}  // namespace

const net::resolver& resolver_of(const client_options& options) {
  thread_local const net::resolver of_this_thread;
  return options.resolver ? *options.resolver : of_this_thread;
}

xfuture<net::stream> connect_to(call_state& request, const proxy_server* proxy, http2_mode mode) {
  const url& where = request.message.where;
  const client_options& options = request.options();
  const clock::time_point deadline = clock::after(options.connect_timeout);
  clock::duration time_to_dial = options.connect_timeout;
  std::optional<net::address> ip;
  if (proxy != nullptr && proxy->protocol != proxy_protocol::http) {
    request.enter(request_phase::resolving);
    ip = co_await xf::timeout(address_for_socks(where, *proxy, options), deadline);
    time_to_dial = time_left(deadline);
  }
  net::stream link = co_await dial_first_stop(request, proxy, time_to_dial);

  if (proxy != nullptr && proxy->address.secure()) {
    request.enter(request_phase::securing);
    link = co_await start_tls(std::move(link), proxy->address, options, http2_mode::off, deadline);
  }
  if (proxy != nullptr && !proxy->reads_requests_to(where)) {
    request.enter(request_phase::tunnelling);
    xfuture<void> opening = proxy->open_tunnel(link, where, ip, options);
    const result<void> opened = co_await xf::settle(xf::timeout(std::move(opening), deadline));
    if (!opened) {
      link.abort();
      co_await xf::settle(xf::shield(link.close()));
      opened.error().raise();
    }
  }
  if (!where.secure()) co_return link;
  request.enter(request_phase::securing);
  co_return co_await start_tls(std::move(link), where, options, mode, deadline);
}

}  // namespace xf::http::detail
