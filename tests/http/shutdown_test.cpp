// What a shutdown, and the end of a connection, must not lose.
#include <list>

#include <xfuture/net.hpp>
#include <xfuture/tls.hpp>

#include "tests/http/site.hpp"
#include "tests/testbed/routes.hpp"

namespace xf::http::test {
namespace {

/// A server in virtual time, on a network in memory.
struct simulated_site {
  explicit simulated_site(server_options options = {}, const net::test_network_options& conditions = {})
      : network(conditions) {
    options.listen = options.listeners.empty() ? "127.0.0.1:80" : "";
    server.emplace(testbed::routes(), options);
  }

  net::stream connect() const { return net::dial(server->local()).get(); }
  bool has_taken(clock::duration time) const { return loop.elapsed() >= time && loop.elapsed() <= time + 200ms; }

  test_loop loop;
  net::test_network network;
  std::optional<http::server> server;
};

server_options secured_if_needed(protocol spoken) {
  return is_secure(spoken) ? server_options{.tls = certificate()} : server_options();
}

wire after_handshake(net::stream plain, protocol spoken) {
  if (!is_secure(spoken)) return wire(std::move(plain));
  static const tls::client_context trusting({.verify = false});
  const tls::connect_options offer{.context = trusting, .alpn = {is_http2(spoken) ? "h2" : "http/1.1"}};
  return wire(tls::connect(std::move(plain), offer).get());
}

exchange ask_hello(wire connection, protocol spoken) {
  const question asked{.target = "/plaintext"};
  return is_http2(spoken) ? exchange(h2_wire(std::move(connection)), asked) : exchange(std::move(connection), asked);
}

TEST_CASE("a connection that was made before a shutdown gets its first request answered") {
  const protocol spoken = each_protocol();
  simulated_site site(secured_if_needed(spoken));
  const net::stream plain = site.connect();
  std::optional<wire> client;
  if (GENERATE(false, true)) client = after_handshake(plain, spoken);
  const xfuture<void> ended = site.server->shutdown();
  site.loop.advance(4900ms);
  if (!client) client = after_handshake(plain, spoken);
  CHECK(ask_hello(std::move(*client), spoken).result().summary() == hello);
  CHECK(ending_of(ended) == future_state::resolved);
  CHECK(site.loop.elapsed() < 10s);
}

TEST_CASE("a PROXY header may come after a shutdown has begun") {
  simulated_site site({.listeners = {{.address = "127.0.0.1:80", .proxy_protocol_from = {"127.0.0.0/8"}}}});
  wire client(site.connect());
  const xfuture<void> ended = site.server->shutdown();
  site.loop.advance(1s);
  const answer seen = client.ask("PROXY UNKNOWN\r\n" + hello_request);
  CHECK(seen.summary() == hello);
  CHECK(seen.header("connection") == "close");
}

TEST_CASE("a connection that stays silent holds a shutdown for five seconds") {
  const protocol spoken = each_http1();
  simulated_site site(secured_if_needed(spoken));
  const net::stream plain = site.connect();
  const std::optional<wire> secured =
      GENERATE(false, true) ? std::optional(after_handshake(plain, spoken)) : std::nullopt;
  site.server->shutdown(1h).get();
  CHECK(site.has_taken(5s));
}

TEST_CASE("connections that wait in the backlog at a shutdown are served") {
  journal events;
  journal permission;
  const auto holds_the_loop = [&] {
    events.put("hook");
    permission.take();
  };
  const site server(protocol::http1, testbed::routes(), {.on_shutdown = holds_the_loop}, GENERATE(1, 2));
  const xfuture<void> ended = server.server->shutdown(1h);
  events.take();
  std::list<wire> clients;
  for (int count = 0; count < 100; ++count) clients.push_back(server.connect());
  permission.put("go on");
  for (; !clients.empty(); clients.pop_front()) CHECK(clients.front().ask(hello_request).summary() == hello);
  CHECK(ending_of(ended) == future_state::resolved);
}

TEST_CASE("an HTTP/2 client gets no GOAWAY before it has had time for its first request") {
  simulated_site site;
  h2_wire client{wire(site.connect())};
  const xfuture<void> ended = site.server->shutdown(1h);
  site.loop.advance(4900ms);
  CHECK(client.ping());
  CHECK_FALSE(client.goaway);
  if (GENERATE(true, false)) CHECK(client.read_answer(client.get("/plaintext")).summary() == hello);
  CHECK(client.await_goaway() == "NO_ERROR");
  CHECK(site.has_taken(4900ms));
}

TEST_CASE("a request that crosses the first GOAWAY is answered, and the second names it") {
  simulated_site site({}, {.delay = 100ms});
  h2_wire client{wire(site.connect())};
  client.answers_pings = GENERATE(true, false);
  CHECK(client.read_answer(client.get("/plaintext")).summary() == hello);
  const clock::duration start = site.loop.elapsed();
  const xfuture<void> ended = site.server->shutdown(1h);
  site.loop.advance(99ms);
  const std::int32_t crossing = client.get("/plaintext");
  CHECK(client.await_goaway() == "NO_ERROR");
  CHECK(client.goaway.value().last_stream == INT32_MAX);
  CHECK(client.read_answer(crossing).summary() == hello);

  client.goaway.reset();
  CHECK(client.await_goaway() == "NO_ERROR");
  CHECK(client.goaway.value().last_stream == crossing);
  CHECK(site.has_taken(start + (client.answers_pings ? 300ms : 1100ms)));
}

TEST_CASE("a linger ends at the write timeout if the client takes nothing of what the system holds") {
  simulated_site site({.write_timeout = 20s}, {.window = 1 << 20});
  const net::stream client = site.connect();
  client.send(request_text("GET /bytes/600000")).get();
  site.loop.advance(1s);
  site.server->shutdown(1h).get();
  CHECK((site.loop.elapsed() >= 21s && site.loop.elapsed() <= 24s));
}

// On real sockets and in real time, since it is the system's TCP that drops the bytes. So all the cases wait together.
TEST_CASE("an answer that the system still holds reaches a slow client that sends meanwhile") {
  const std::string content = pattern(500'000);
  const runtime workers(1);
  journal events;
  const handler app = [&] {
    events.put("answered");
    return response(200, content);
  };
  const server_options both{.listeners = {{"127.0.0.1:0"}, {"127.0.0.1:0", certificate()}}};
  const server stopping(workers, app, both);
  const server staying(workers, app, both);

  std::vector<wire> http1;
  std::vector<h2_wire> http2;
  for (const std::size_t secure : {0, 1}) {
    const auto over_http1 = secure != 0 ? wire::security::tls : wire::security::plain;
    const auto over_http2 = secure != 0 ? wire::security::tls_for_http2 : wire::security::plain;
    http1.emplace_back(stopping.local(secure), over_http1).send(hello_request);
    http1.emplace_back(staying.local(secure), over_http1).send(request_text("GET /", "Connection: close\r\n"));
    http2.emplace_back(wire(stopping.local(secure), over_http2)).get("/");
    http2.emplace_back(wire(staying.local(secure), over_http2)).get("/");
    for (int count = 0; count < 4; ++count) events.take();
    http2.back().connection().send(frame(NGHTTP2_GOAWAY, 0, 0, word(0) + word(NGHTTP2_NO_ERROR)));
  }
  const xfuture<void> ended = stopping.shutdown(1h);
  CHECK(ended.wait_for(3500ms) == wait_status::timeout);

  for (wire& each : http1) {
    each.send(hello_request);
    CHECK((each.read_answer().summary() == "200 " + content));
    each.close();
  }
  for (h2_wire& each : http2) {
    each.connection().send(frame(NGHTTP2_WINDOW_UPDATE, 0, 1, word(1)));
    CHECK((each.read_answer(1).summary() == "200 " + content));
    each.connection().close();
  }
  CHECK(ending_of(ended) == future_state::resolved);
}

TEST_CASE("a shutdown's deadline leaves to the system an answer that it holds whole") {
  const std::string content = pattern(300'000);
  journal events;
  const site server(each_http1(), [&] {
    response given(200, content);
    given.on_finished([&](const send_report& /*report*/) { events.put("sent"); });
    return given;
  });
  wire client = server.connect();
  client.send(hello_request);
  events.take();
  CHECK(ending_of(server.server->shutdown(50ms)) == future_state::resolved);
  CHECK((client.read_answer().summary() == "200 " + content));
}

}  // namespace
}  // namespace xf::http::test
