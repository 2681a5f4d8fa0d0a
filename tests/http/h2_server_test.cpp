// What only HTTP/2 has: how it is chosen, streams side by side, windows, resets, GOAWAY and extended CONNECT.
#include <xfuture/http/json.hpp>
#include <xfuture/net.hpp>

#include "tests/http/site.hpp"
#include "tests/testbed/routes.hpp"

namespace xf::http::test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;
constexpr std::int64_t first_window = NGHTTP2_INITIAL_WINDOW_SIZE;

handler keeping(mailbox<request>& kept) {
  return [&kept](request req) {
    kept.put(std::move(req));
    return forever().then([] { return response(); });
  };
}

handler waiting(journal& events) {
  return [&events] { return wait_for_cancel(events).then([] { return response(); }); };
}

std::int32_t post(h2_wire& client, const std::string& path, const field_list& more = {}) {
  return client.open(request_fields("POST", path, more), false);
}

std::int32_t connect(h2_wire& client, const std::string& path) {
  return client.open(request_fields("CONNECT", path, {{":protocol", "echo"}}), false);
}

xfuture<void> echo_bytes(net::stream peer) {
  while (std::optional<bytes> data = co_await peer.receive()) co_await peer.send(std::move(*data));
}

TEST_CASE("HTTP/2 is chosen by ALPN or by the preface, unless it is switched off") {
  const handler version = [](request req) { return text(std::string(req.version())); };
  const protocol spoken = each_http2();
  CHECK(site(spoken, version).get("/").body == "HTTP/2");

  const site without(spoken, version, {.http2 = false});
  CHECK(without.connect().ask(request_text("GET /")).body == "HTTP/1.1");
  CHECK(without.connect().ask(NGHTTP2_CLIENT_MAGIC).status == 505);
}

TEST_CASE("the preface counts only as the first bytes on a plain listener, wherever they are cut") {
  const site server(protocol::http1, testbed::routes());
  const std::string start = NGHTTP2_CLIENT_MAGIC + frame(NGHTTP2_SETTINGS, 0, 0);
  for (std::size_t cut = 1; cut < start.size(); ++cut) {
    wire client = server.connect();
    client.send(start.substr(0, cut));
    server.catch_up();
    client.send(start.substr(cut));
    CHECK(client.receive().at(3) == NGHTTP2_SETTINGS);
  }
  wire late = server.connect();
  late.ask(request_text("GET /plaintext"));
  CHECK(late.ask(start).status == 505);
  CHECK(site(protocol::http1_over_tls, router()).connect().ask(start).status == 505);
}

TEST_CASE("the authority is the Host, and cookie fields are joined") {
  const site server(protocol::http2, testbed::routes());
  h2_wire client = server.connect_http2();
  const field_list more{{"cookie", "a=1"}, {"host", "A"}, {"te", "trailers"}, {"cookie", "b=2"}};
  const answer seen = client.read_answer(client.open(request_fields("GET", "/inspect/", more), true));
  CHECK(nlohmann::json::parse(seen.body)["headers"].dump() ==
        R"({"cookie":["a=1; b=2"],"host":["a"],"te":["trailers"]})");
}

TEST_CASE("a response loses the fields of an HTTP/1 connection, and ends with its head if that is all") {
  router app;
  app.get("/", [] {
    return response(200,
                    {{"Connection", "keep-alive"},
                     {"Keep-Alive", "timeout=5"},
                     {"Proxy-Connection", "x"},
                     {"TE", "gzip"},
                     {"Transfer-Encoding", "chunked"},
                     {"Upgrade", "h2c"},
                     {"Content-Length", "9"},
                     {"Date", "today"},
                     {"X-Kept", "1"}},
                    {});
  });
  app.get("/large", [] { return response(204).with_header("X-Large", pattern(50'000) + '.'); });
  app.get("/last", [] { return text("bye").with_header("Connection", "close"); });
  const site server(protocol::http2, app);
  h2_wire client = server.connect_http2();
  const std::int32_t id = client.get("/");
  CHECK(client.read_answer(id).fields == field_list{{"date", "today"}, {"x-kept", "1"}, {"content-length", "0"}});
  CHECK(client[id].ended_with_head);
  const answer large = client.read_answer(client.get("/large"));
  CHECK(large.header("x-large").size() == 50'001);
  CHECK(large.header("content-length") == "(none)");
  CHECK(client.read_answer(client.get("/last")).summary() == "200 bye");
  CHECK(client.await_goaway() == "NO_ERROR");
}

TEST_CASE("trailers follow a body of any size, known or not") {
  const site server(each_http2(), testbed::routes());
  h2_wire client = server.connect_http2();
  for (const std::string content : {"", "abc"}) {
    for (const field_list& size : {field_list(), field_list{{"content-length", std::to_string(content.size())}}}) {
      const std::int32_t id = post(client, "/echo", size);
      client.write(id, content);
      client.finish(id, {{"grpc-status", "0"}});
      const answer seen = client.read_answer(id);
      CHECK(seen.summary() == "200 " + content);
      CHECK(seen.trailers == field_list{{"grpc-status", "0"}});
    }
  }
}

TEST_CASE("a reset cancels its own handler and no other") {
  journal events;
  const site server(each_http2(), testbed::routes().get("/wait", waiting(events)));
  h2_wire client = server.connect_http2();
  const std::int32_t first = client.get("/wait");
  client.get("/wait");
  CHECK(events.take() + events.take() == "waitingwaiting");
  client.reset(first);
  CHECK(events.take() == "cancelled");
  CHECK(client.read_answer(client.get("/plaintext")).summary() == hello);
  CHECK(events.empty());
}

TEST_CASE("a window opens only as the handler reads, and a shut one stalls no other stream") {
  mailbox<request> kept;
  const site server(each_http2(), testbed::routes().post("/keep", keeping(kept)));
  h2_wire client = server.connect_http2();
  const std::int32_t stalled = post(client, "/keep");
  client.offer(stalled, std::string(16 * mebibyte, 'x'));
  request req = kept.take();
  const std::int32_t unread = client.get("/bytes/1000000000000");

  const std::string content = pattern(2 * mebibyte);
  const std::int32_t echo = post(client, "/echo");
  client.offer(echo, content, true);
  CHECK((client.read_answer(echo).body == content));
  CHECK(client[stalled].unsent.size() == (16 * mebibyte) - first_window);
  CHECK(client[unread].pieces.size() <= 2 * mebibyte / 16384);

  // It grows for a bulk transfer, but only so far.
  for (std::size_t taken = 0; taken < 2 * mebibyte; client.ping()) taken += req.body().read().get().value().size();
  const std::size_t ahead = (16 * mebibyte) - client[stalled].unsent.size();
  CHECK(ahead > 4 * mebibyte);
  CHECK(ahead < 12 * mebibyte);
}

TEST_CASE("a large answer does not hold up a later one, unless the client's priorities say so") {
  const bytes large(std::string(32 * mebibyte, 'x'));
  const site server(protocol::http2, testbed::routes().get("/large", [large] { return text(large); }));
  h2_wire client = server.connect_http2(INT32_MAX);
  const bool is_urgent = GENERATE(false, true);
  const std::int32_t first =
      client.open(request_fields("GET", "/large", {{is_urgent ? "priority" : "x-other", "u=0"}}), true);
  CHECK(client.read_answer(client.get("/bytes/100000")).body.size() == 100'000);
  CHECK(client[first].ended == is_urgent);
}

TEST_CASE("the windows of one connection's streams grow only so far together") {
  mailbox<request> kept;
  const site server(protocol::http2, keeping(kept));
  h2_wire client = server.connect_http2();
  std::vector<request> held;
  std::int64_t open = 0;
  for (int count = 0; count < 8; ++count) {
    const std::int32_t id = post(client, "/");
    client.offer(id, std::string(mebibyte, 'x'));
    body& content = held.emplace_back(kept.take()).body();
    for (std::size_t taken = 0; taken < mebibyte; client.ping()) taken += content.read().get().value().size();
    open += client[id].window;
  }
  CHECK(open > std::int64_t{8} << 20);
  CHECK(open <= (std::int64_t{16} << 20) + (8 * first_window));
}

TEST_CASE("a window grows to 4 MiB, until the connection's windows have grown by 16 MiB") {
  mailbox<request> kept;
  const site server(protocol::http2, keeping(kept));
  h2_wire client = server.connect_http2();
  const std::string piece(16384, 'x');
  const std::int64_t full = 4 << 20;
  std::vector<request> held;
  for (const std::int64_t expected : {full, full, full, full, 5 * first_window, first_window}) {
    const std::int32_t id = post(client, "/");
    body& content = held.emplace_back(kept.take()).body();
    std::int64_t widest = 0;
    for (std::size_t sent = 0; sent < 6 * mebibyte; sent += piece.size()) {
      client.write(id, piece);
      for (std::size_t taken = 0; taken < piece.size();) taken += content.read().get().value().size();
      client.ping();
      widest = std::max(widest, client[id].window);
    }
    // An update may go out while part of a piece is still unread.
    CHECK(widest > expected - std::ssize(piece));
    CHECK(widest <= expected);
  }
}

TEST_CASE("a dropped body is discarded if it is small, and otherwise the client is asked to stop") {
  const site server(each_http2(), testbed::routes());
  h2_wire client = server.connect_http2();

  const std::int32_t small = post(client, "/nowhere");
  CHECK(client.read_answer(small).status == 404);
  client.write(small, std::string(65536, 'x'), true);
  CHECK(client.ping());
  CHECK_FALSE(client[small].reset);

  for (const field_list& more : {field_list{{"content-length", "65537"}}, field_list{{"expect", "100-continue"}}}) {
    const std::int32_t id = post(client, "/nowhere", more);
    CHECK(client.await_reset(id) == "NO_ERROR");
    CHECK(client.read_answer(id).summary() == "404 Not Found\n");
  }
  const std::int32_t endless = post(client, "/nowhere");
  CHECK(client.read_answer(endless).status == 404);
  client.write(endless, std::string(65537, 'x'));
  CHECK(client.await_reset(endless) == "NO_ERROR");
}

TEST_CASE("a client that ignores the ping after an early answer is still asked to stop") {
  const site server(protocol::http2, router());
  h2_wire client = server.connect_http2();
  client.answers_pings = false;
  CHECK(client.await_reset(post(client, "/", {{"content-length", "1000000"}})) == "NO_ERROR");
}

TEST_CASE("a shutdown sends GOAWAY, lets the streams that it names finish, and starts no other") {
  const auto [release, released] = make_promise<void>();
  journal events;
  const site server(each_http2(), [&events, until = released]() -> xfuture<response> {
    events.put("began");
    co_await until;
    co_return text("finished");
  });
  h2_wire idle = server.connect_http2();
  CHECK(idle.read_answer(idle.open(request_fields("GET", "/%zz"), true)).status == 400);
  h2_wire busy = server.connect_http2();
  const std::int32_t id = busy.get("/");
  CHECK(events.take() == "began");

  const xfuture<void> ended = server.server->shutdown(1h);
  for (h2_wire* each : {&idle, &busy}) {
    while (!each->goaway || each->goaway->last_stream == INT32_MAX) {
      each->goaway.reset();
      REQUIRE(each->await_goaway() == "NO_ERROR");
    }
  }
  CHECK(idle.connection().ends_cleanly());
  idle.connection().close();
  CHECK(busy.goaway.value().last_stream == id);
  busy.get("/");
  CHECK(busy.ping());
  CHECK(events.empty());
  CHECK_FALSE(ended.done());

  release.resolve();
  CHECK(busy.read_answer(id).summary() == "200 finished");
  CHECK(busy.connection().ends_cleanly());
  busy.connection().close();
  CHECK(ending_of(ended) == future_state::resolved);
}

TEST_CASE("an HTTP/2 client that half-closes gets whatever needs no other wait, and no more window") {
  const bool cancels = GENERATE(true, false);
  const site server(each_http2(), testbed::routes(), {.cancel_on_half_close = cancels});
  h2_wire client = server.connect_http2();
  const std::int32_t plain = client.get("/plaintext");
  const std::int32_t slow = client.get(cancels ? "/delay/1000000" : "/delay/20");
  const std::int32_t endless = client.get("/bytes/1000000000000");
  const std::int32_t cut = post(client, "/inspect/");
  client.connection().finish_sending();
  CHECK(client.await_goaway() == "(closed)");
  CHECK(client.read_answer(plain).summary() == hello);
  CHECK(client.read_answer(slow).whole != cancels);
  CHECK(client.await_reset(endless) == "CANCEL");
  CHECK(client.read_answer(cut).status == 400);
}

TEST_CASE("an extended CONNECT is routed as a GET, and its stream becomes the tunnel") {
  const int status = GENERATE(101, 200);
  router app = testbed::routes();
  app.get("/tunnel", [status](request req) {
    return response(status)
        .with_header("Upgrade", req.upgrade_protocol())
        .with_header("X-Seen", std::string(req.method()) + ' ' + std::string(req.upgrade_protocol()))
        .with_tunnel(echo_bytes);
  });
  const site server(each_http2(), app);
  h2_wire client = server.connect_http2();
  const std::int32_t id = connect(client, "/tunnel");
  const std::string content = pattern(3 * mebibyte);
  client.offer(id, content, true);
  const answer seen = client.read_answer(id);
  CHECK(client.settings[NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL] == 1);
  CHECK(seen.header("x-seen") == "CONNECT echo");
  CHECK(seen.header("upgrade") + seen.header("content-length") == "(none)(none)");
  CHECK((seen.summary() == "200 " + content));

  CHECK(client.read_answer(connect(client, "/plaintext")).summary() == "400 this resource does not switch protocols\n");
  const std::int32_t refused = connect(client, "/nowhere");
  CHECK(client.await_reset(refused) == "NO_ERROR");
  CHECK(client.read_answer(refused).status == 404);
}

TEST_CASE("a tunnel and its stream end each other, and one that is not read shuts its window") {
  mailbox<net::stream> tunnels;
  const site server(each_http2(), [&](request req) {
    return response(200).with_header("X-Target", req.target()).with_tunnel([&](net::stream peer) {
      tunnels.put(std::move(peer));
      return forever();
    });
  });
  h2_wire client = server.connect_http2();
  const std::int32_t id = client.open({{":method", "CONNECT"}, {":authority", "a:443"}}, false);
  answer head = client.read_head(id);
  CHECK(head.header("x-target") == "a:443");
  const net::stream peer = tunnels.take();

  SECTION("a reset fails the tunnel") {
    client.reset(id);
    CHECK(contains(message_of(peer.receive()), "CANCEL"));
  }
  SECTION("an abort resets the stream") {
    peer.abort();
    CHECK(client.await_reset(id) == "CANCEL");
  }
  SECTION("either side may finish first") {
    peer.send("last").get();
    peer.shutdown_write().get();
    CHECK(client.read_piece(id, head) == "last");
    CHECK_FALSE(client.read_piece(id, head));
    client.write(id, "later", true);
    CHECK(peer.receive_exactly(5).get().value().text() == "later");
    CHECK_FALSE(peer.receive().get());
  }
  SECTION("backpressure") {
    client.offer(id, std::string(32 * mebibyte, 'x'), true);
    for (std::size_t before = 0; std::exchange(before, client[id].unsent.size()) != client[id].unsent.size();) {
      client.ping();
    }
    CHECK(client[id].unsent.size() > 20 * mebibyte);
  }
}

}  // namespace
}  // namespace xf::http::test
