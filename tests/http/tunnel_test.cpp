// Upgrades and CONNECT.
#include "tests/http/site.hpp"

namespace xf::http::test {
namespace {

const std::string upgrade_fields = "Connection: keep-alive, Upgrade\r\nUpgrade: echo, other\r\n";
const std::string upgrade_request = request_text("GET /", upgrade_fields);

xfuture<void> echo_bytes(net::stream peer) {
  while (auto data = co_await peer.receive()) co_await peer.send(std::move(*data));
}

response switched_to(tunnel next) { return response(101).with_header("Upgrade", "echo").with_tunnel(std::move(next)); }

TEST_CASE("a request names the protocol that it asks to switch to") {
  const site server(each_http1(), [](const request& req) { return text(std::string(req.upgrade_protocol())); });
  CHECK(server.connect().ask(upgrade_request).body == "echo");
  CHECK(server.connect().ask(request_text("GET /", "Upgrade: echo\r\n")).body.empty());
  CHECK(server.connect().ask("GET / HTTP/1.0\r\n" + upgrade_fields + "\r\n").body.empty());
}

TEST_CASE("a tunnel gets the bytes that came with the head, and its end closes the connection") {
  journal events;
  router app;
  app.use([&](request req, next rest) -> xfuture<response> {
    const bool is_connect = req.method() == "CONNECT";
    response given = response(200).with_tunnel(echo_bytes);
    if (!is_connect) given = co_await rest(std::move(req));
    given.on_finished([&](const send_report& report) { events.put(report.failure ? "failed" : "finished"); });
    co_return std::move(given).with_header("X-Seen", "yes");
  });
  app.get("/", [] { return switched_to(echo_bytes); });
  const site server(each_http1(), app);

  const bool connects = GENERATE(false, true);
  wire client = server.connect();
  client.send((connects ? request_text("CONNECT a:443") : upgrade_request) + "early");
  const answer head = client.read_head(true);
  CHECK(head.status == (connects ? 200 : 101));
  CHECK(head.header("connection") == (connects ? "(none)" : "Upgrade"));
  CHECK(head.header("content-length") == "(none)");
  CHECK(head.header("x-seen") == "yes");
  CHECK(client.receive() == "early");
  CHECK(events.empty());
  client.send("late");
  client.finish_sending();
  CHECK(client.receive_all() == "late");
  CHECK_FALSE(client.ended_badly());
  CHECK(events.take() == "finished");
}

TEST_CASE("a tunnel on a response that cannot open one is refused") {
  router app;
  app.any("/", [] { return switched_to(echo_bytes); });
  app.get("/nameless", [] { return response(101).with_tunnel(echo_bytes); });
  app.get("/denied", [] { return switched_to(echo_bytes).with_status(403); });
  site server(each_http1(), app);
  CHECK(server.get("/").status == 500);
  CHECK(contains(server.log.take(), "a tunnel needs a 101"));
  CHECK(server.connect().ask(request_text("GET /nameless", upgrade_fields)).status == 500);
  CHECK(contains(server.log.take(), "must name its protocol"));
  CHECK(server.connect().ask(request_text("GET /denied", upgrade_fields)).status == 403);
  CHECK(server.connect().ask(request_text("POST /", upgrade_fields + "Content-Length: 5\r\n")).status == 400);
}

TEST_CASE("a tunnel that fails is logged, and resets its connection") {
  site server(each_http1(), [] {
    return switched_to([](net::stream peer) -> xfuture<void> {
      co_await peer.receive();
      throw std::runtime_error("broken");
    });
  });
  wire client = server.connect();
  CHECK(client.ask(upgrade_request).status == 101);
  client.send("x");
  CHECK_FALSE(client.ends_cleanly());
  CHECK(contains(server.log.take(), "broken"));
}

TEST_CASE("a tunnel counts as a connection, hears of a shutdown, and is cancelled at its deadline") {
  journal events;
  const auto app = [&](const request& req) {
    return switched_to([&events, draining = req.draining()](net::stream) -> xfuture<void> {
      const token_callback notice(draining, [&] { events.put("draining"); });
      co_await wait_for_cancel(events);
    });
  };
  const site server(protocol::http1, app, {.max_connections = 1});
  wire client = server.connect();
  CHECK(client.ask(upgrade_request).status == 101);
  CHECK(events.take() == "waiting");
  CHECK(server.connect().read_answer().status == 503);

  const xfuture<void> ended = server.server->shutdown(clock::never);
  CHECK(events.take() == "draining");
  server.catch_up();
  CHECK_FALSE(ended.done());
  ended.cancel();
  ended.wait();
  CHECK_FALSE(events.empty());
  CHECK(events.take() == "cancelled");
}

TEST_CASE("a tunnel that still waits for its response's producer at a shutdown's deadline never begins") {
  journal events;
  const auto [release, released] = make_promise<void>();
  const auto slow_to_stop = [&events, &gate = released](body_writer out) -> xfuture<void> {
    co_await out.write("unsent");
    co_await settle(wait_for_cancel(events));
    co_await shield(gate);
  };
  const protocol spoken = each_protocol();
  const site server(spoken, [&](request) -> xfuture<response> {
    response given(200, body::from_writer(slow_to_stop));
    co_await given.body().read();
    given.on_finished([&](const send_report& report) { events.put(report.failure ? "failed" : "finished"); });
    co_return std::move(given).with_tunnel([&](const net::stream&) {
      events.put("begun");
      return resolved();
    });
  });
  std::optional<wire> first;
  std::optional<h2_wire> second;
  if (is_http2(spoken)) {
    second.emplace(server.connect_http2());
    second->read_head(second->open({{":method", "CONNECT"}, {":authority", "a:443"}}, false));
  } else {
    first.emplace(server.connect()).send(request_text("CONNECT a:443"));
  }
  CHECK(events.take() == "waiting");
  CHECK(events.take() == "cancelled");

  const xfuture<void> ended = server.server->shutdown(clock::never);
  ended.cancel();
  server.catch_up();
  server.catch_up();
  release.resolve();
  ended.wait();
  CHECK(events.take() == "failed");
}

}  // namespace
}  // namespace xf::http::test
