#include "http/src/client/connector.hpp"

#include <algorithm>

#include <xfuture/core.hpp>
#include <xfuture/tls/stream.hpp>

#include "http/src/client/client_connection.hpp"
#include "http/src/h1/response_parser.hpp"
#include "http/src/h1/writer.hpp"

namespace xf::http::detail {
namespace {

xfuture<net::stream> start_tls(net::stream plain, const url& where, const client_options& options,
                               std::vector<std::string> protocols, clock::time_point deadline) {
  return tls::connect(std::move(plain), {.timeout = std::max(deadline - clock::now(), clock::duration(1)),
                                         .context = options.tls,
                                         .server_name = std::string(where.host()),
                                         .alpn = std::move(protocols)});
}

bytes tunnel_request(const url& where, const url& proxy, const client_options& options) {
  headers fields;
  if (!proxy.credentials().empty()) fields.add("Proxy-Authorization", proxy.credentials());
  if (const auto agent = options.headers.get("user-agent")) fields.add("User-Agent", *agent);
  const std::string target = where.host_and_port();
  xf::detail::byte_buffer head;
  h1::write_request_head(head, {.method = "CONNECT", .target = target, .host = target}, fields);
  return head.take();
}

xfuture<void> open_tunnel(net::stream link, bytes request_head, std::size_t head_limit) {
  co_await link.send(std::move(request_head));
  h1::response_parser parser;
  for (h1::response_head head; !head.starts_tunnel;) {
    const std::size_t arrived = link.buffer().size();
    const h1::verdict verdict = parser.parse(link.buffer(), "CONNECT", head_limit, head);
    if (verdict.refused()) throw exception(error_kind::protocol, "the proxy's answer is malformed", verdict.reason);
    if (verdict.incomplete()) {
      static_cast<void>(link.pullup(arrived + 1));
      co_await link.wait(net::stream_condition::readable);
      if (link.buffer().size() == arrived) throw exception(error_kind::closed, "", "the proxy closed the connection");
    } else if (head.status >= 300 || head.status == 101) {
      throw exception(head.status == 403 || head.status == 407 ? error_kind::permission : error_kind::io, "",
                      "the proxy answered " + std::to_string(head.status));
    } else {
      link.consume(head.size);
    }
  }
}

}  // namespace

xfuture<net::stream> connect_to(const url& where, const url* proxy, http2_mode mode, const client_options& options,
                                request_phase& phase) {
  const clock::time_point deadline = clock::after(options.connect_timeout);
  const net::dial_options dialling{.timeout = options.connect_timeout,
                                   .stream = {.write_timeout = options.write_timeout},
                                   .resolver = options.resolver,
                                   .on_phase = [&phase](net::dial_phase now) {
                                     phase = now == net::dial_phase::dns ? request_phase::resolving
                                                                         : request_phase::connecting;
                                   }};
  const std::string first_stop = (proxy != nullptr ? *proxy : where).host_and_port();
  phase = request_phase::connecting;
  xfuture<net::stream> dialled = options.dial ? options.dial(first_stop, dialling) : net::dial(first_stop, dialling);
  net::stream link = co_await std::move(dialled);

  if (proxy != nullptr && proxy->secure()) {
    phase = request_phase::securing;
    link = co_await start_tls(std::move(link), *proxy, options, offered_protocols(http2_mode::off), deadline);
  }
  if (!where.secure()) co_return link;

  if (proxy != nullptr) {
    phase = request_phase::tunnelling;
    const result<void> opened = co_await xf::settle(
        xf::timeout(open_tunnel(link, tunnel_request(where, *proxy, options), options.max_head), deadline));
    if (!opened) {
      link.abort();
      co_await xf::settle(xf::shield(link.close()));
      opened.error().raise();
    }
  }
  phase = request_phase::securing;
  co_return co_await start_tls(std::move(link), where, options, offered_protocols(mode), deadline);
}

}  // namespace xf::http::detail
