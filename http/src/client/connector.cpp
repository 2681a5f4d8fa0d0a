#include "http/src/client/connector.hpp"

#include <algorithm>

#include <xfuture/core.hpp>
#include <xfuture/tls/stream.hpp>

#include "http/src/client/client_connection.hpp"
#include "http/src/client/socks.hpp"
#include "http/src/h1/machine.hpp"

namespace xf::http::detail {
namespace {

xfuture<net::stream> start_tls(net::stream plain, const url& where, const client_options& options,
                               std::vector<std::string> protocols, clock::time_point deadline) {
  return tls::connect(std::move(plain), {.timeout = std::max(deadline - clock::now(), clock::duration(1)),
                                         .context = options.tls,
                                         .server_name = std::string(where.host()),
                                         .alpn = std::move(protocols)});
}

xfuture<void> open_tunnel(net::stream link, const url& where, const url& proxy, const client_options& options) {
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
    const std::size_t arrived = link.buffer().size();
    const std::size_t used = protocol.next(link.buffer(), input_end::open, event);
    if (event.kind == event_kind::malformed) {
      throw exception(error_kind::protocol, "the proxy's answer is malformed", event.fault.reason);
    }
    const int status = event.head.status;
    if (event.kind != event_kind::head) {
      static_cast<void>(link.pullup(arrived + 1));
      co_await link.wait(net::stream_condition::readable);
      if (link.buffer().size() == arrived) throw exception(error_kind::closed, "", "the proxy closed the connection");
    } else if (status >= 300 || status == 101) {
      throw exception(status == 403 || status == 407 ? error_kind::permission : error_kind::io, "",
                      "the proxy answered " + std::to_string(status));
    } else {
      link.consume(used);
    }
  }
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

xfuture<net::stream> dial_first_stop(const url& where, const proxy_server* proxy, const client_options& options,
                                     clock::duration timeout, request_phase& phase) {
  const net::dial_options dialling{.timeout = timeout,
                                   .stream = {.write_timeout = options.write_timeout},
                                   .resolver = options.dial ? options.resolver : resolver_of(options),
                                   .on_phase = [&phase](net::dial_phase now) {
                                     phase = now == net::dial_phase::dns ? request_phase::resolving
                                                                         : request_phase::connecting;
                                   }};
  const std::string first_stop = proxy != nullptr && !proxy->socket_path.empty()
                                     ? "unix:" + proxy->socket_path
                                     : (proxy != nullptr ? proxy->address : where).host_and_port();
  phase = request_phase::connecting;
  xfuture<net::stream> dialled = options.dial ? options.dial(first_stop, dialling) : net::dial(first_stop, dialling);
  co_return co_await std::move(dialled);
}

}  // namespace

const net::resolver& resolver_of(const client_options& options) {
  thread_local const net::resolver of_this_thread;
  return options.resolver ? *options.resolver : of_this_thread;
}

xfuture<net::stream> connect_to(const url& where, const proxy_server* proxy, http2_mode mode,
                                const client_options& options, request_phase& phase) {
  const clock::time_point deadline = clock::after(options.connect_timeout);
  const bool through_socks = proxy != nullptr && proxy->protocol != proxy_protocol::http;
  clock::duration time_to_dial = options.connect_timeout;
  std::optional<net::address> ip;
  if (through_socks) {
    phase = request_phase::resolving;
    ip = co_await xf::timeout(address_for_socks(where, *proxy, options), deadline);
    time_to_dial = std::max(deadline - clock::now(), clock::duration(1));
  }
  net::stream link = co_await dial_first_stop(where, proxy, options, time_to_dial, phase);

  if (proxy != nullptr && proxy->address.secure()) {
    phase = request_phase::securing;
    link = co_await start_tls(std::move(link), proxy->address, options, offered_protocols(http2_mode::off), deadline);
  }
  if (proxy != nullptr && !proxy->reads_requests_to(where)) {
    phase = request_phase::tunnelling;
    xfuture<void> opening =
        through_socks ? open_socks_tunnel(link, *proxy, where, ip) : open_tunnel(link, where, proxy->address, options);
    const result<void> opened = co_await xf::settle(xf::timeout(std::move(opening), deadline));
    if (!opened) {
      link.abort();
      co_await xf::settle(xf::shield(link.close()));
      opened.error().raise();
    }
  }
  if (!where.secure()) co_return link;
  phase = request_phase::securing;
  co_return co_await start_tls(std::move(link), where, options, offered_protocols(mode), deadline);
}

}  // namespace xf::http::detail
