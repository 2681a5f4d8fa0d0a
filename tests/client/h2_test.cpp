// What the client does only in HTTP/2.
#include <xfuture/net.hpp>

#include "tests/client/frame_peer.hpp"

namespace xf::http::client_test {
namespace {

router with_tunnels() {
  const handler accept = [](request req) {
    const std::string told =
        std::string(req.version()) + ' ' + std::string(req.method()) + ' ' + std::string(req.target());
    response agreement(req.upgrade_protocol().empty() ? 200 : 101, {{"X-Seen", told}, {"Upgrade", "websocket"}}, {});
    if (req.header("sec-websocket-key")) agreement.headers().add("X-Had-Key", "yes");
    return std::move(agreement).with_tunnel([](net::stream peer) -> xfuture<void> {
      while (std::optional<bytes> data = co_await peer.receive()) co_await peer.send(std::move(*data));
    });
  };
  return router().get("/ws", accept).use([accept](request req, next rest) {
    return req.target().starts_with('/') ? rest(std::move(req)) : accept(std::move(req));
  });
}

const request_options upgrading{.headers = {{"Connection", "Upgrade"},
                                            {"Upgrade", "websocket"},
                                            {"Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ=="}}};

void check_echo(response& switched) {
  const net::stream tunnel = take_connection(switched);
  const std::string data = pattern(1'000'000);
  const xfuture<void> sent = tunnel.send(data);
  CHECK((tunnel.receive_exactly(data.size()).get().value().text() == data));
  tunnel.shutdown_write().get();
  CHECK_FALSE(tunnel.receive().get());
}

TEST_CASE("the client speaks HTTP/2 if both sides want it") {
  const auto spoken = [](http2_mode mode, bool secure, bool server_offers) {
    test_client_options options{.client = {.http2 = mode}, .server = {.http2 = server_offers}};
    if (secure) options.server.tls = certificate();
    const result<response> got = test_client(routes(), options).get("/plaintext").result();
    return std::string(got ? got.value().version() : got.error().message());
  };
  CHECK(spoken(http2_mode::negotiated, true, true) == "HTTP/2");
  CHECK(spoken(http2_mode::negotiated, true, false) == "HTTP/1.1");
  CHECK(spoken(http2_mode::negotiated, false, true) == "HTTP/1.1");
  CHECK(spoken(http2_mode::off, true, true) == "HTTP/1.1");
  CHECK(spoken(http2_mode::prior_knowledge, false, true) == "HTTP/2");
  CHECK(spoken(http2_mode::prior_knowledge, true, true) == "HTTP/2");
  CHECK_THAT(spoken(http2_mode::prior_knowledge, false, false), EndsWith("the server does not speak HTTP/2"));
}

TEST_CASE("cancelling resets one stream, and a body that is not read stalls no other") {
  const loop own;
  socket_site site(version::http2_over_tls);
  const client web(site.aimed());
  const response unread = web(request("GET", "/bytes/1000000000000")).get();
  const xfuture<response> doomed = web.get("/hang");
  const xfuture<response> bystander = web.get("/delay/30");
  CHECK(web.get("/bytes/5000000").get().text().size() == 5'000'000);
  doomed.cancel();
  CHECK(ending_of(doomed) == cancelled);
  CHECK(bystander.get().text() == "done");
  CHECK(site.dials == 1);
}

TEST_CASE("a connection carries 256 requests, however many its server allows") {
  scripted rig(knowing);
  std::vector<xfuture<response>> all{rig.client.get("/")};
  const frame_peer peer(rig, test::setting(NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 1000));
  xf::sleep(1s).get();
  for (const std::size_t connections : {1, 2}) {
    while (all.size() < 255 + connections) all.push_back(rig.client.get("/"));
    xf::sleep(1s).get();
    CHECK(rig.dialled.size() == connections);
  }
  for (const xfuture<response>& each : all) each.cancel();
  for (const xfuture<response>& each : all) each.wait();
}

TEST_CASE("a connection carries as many requests as its server allows, and then another is made") {
  scripted rig(knowing);
  std::vector<xfuture<response>> all{rig.client.get("/")};
  frame_peer first(rig, test::setting(NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 2));
  xf::sleep(1s).get();
  all.push_back(rig.client.get("/"));
  CHECK(rig.dialled.size() == 1);
  all.push_back(rig.client.get("/"));
  frame_peer second(rig);
  for (frame_peer* each : {&first, &first, &second}) each->answer(each->await(NGHTTP2_HEADERS), "ok");
  for (const xfuture<response>& each : all) CHECK(each.get().text() == "ok");
}

TEST_CASE("what a GOAWAY did not name is sent again on a new connection, and the rest finishes") {
  scripted rig(knowing);
  const xfuture<response> named = rig.client.post("/", "a");
  frame_peer old(rig);
  const xfuture<response> beyond = rig.client.post("/", "again");
  const xfuture<response> streamed = rig.client.post("/", pieces({"read ", "before"}));
  const xfuture<response> too_long = rig.client.post("/", pieces({std::string((256 * 1024) + 1, 'x')}));
  xf::sleep(1s).get();
  old.send(frame(NGHTTP2_GOAWAY, 0, 0, word(1) + word(NGHTTP2_NO_ERROR)));

  frame_peer fresh(rig);
  fresh.answer(fresh.await(NGHTTP2_DATA), "second");
  CHECK(fresh.payload == "again");
  CHECK(beyond.get().text() == "second");
  fresh.answer(fresh.await(NGHTTP2_DATA), "third");
  CHECK(fresh.payload == "read before");
  CHECK(streamed.get().text() == "third");
  CHECK(never_sent(failure_of(too_long)));
  old.answer(1, "first");
  CHECK(named.get().text() == "first");
  while (old.link.receive().get()) {
  }
}

TEST_CASE("a refused stream is tried ten times, and any other reset fails its request") {
  scripted rig(knowing);
  const xfuture<response> lucky = rig.client.post("/", "a");
  frame_peer peer(rig);
  peer.reset(peer.await(NGHTTP2_HEADERS), NGHTTP2_REFUSED_STREAM);
  peer.answer(peer.await(NGHTTP2_HEADERS), "ok");
  CHECK(lucky.get().text() == "ok");

  const xfuture<response> unlucky = rig.client.post("/", "a");
  for (int count = 0; count < 10; ++count) peer.reset(peer.await(NGHTTP2_HEADERS), NGHTTP2_REFUSED_STREAM);
  CHECK(summary_of(unlucky) == "closed, waiting, not sent");

  const xfuture<response> broken_off = rig.client.get("/");
  peer.reset(peer.await(NGHTTP2_HEADERS), NGHTTP2_INTERNAL_ERROR);
  CHECK(summary_of(broken_off) == "closed, waiting, sent");
  CHECK_THAT(std::string(failure_of(broken_off).message()), EndsWith("the HTTP/2 stream was reset: INTERNAL_ERROR"));
  CHECK(rig.dialled.size() == 1);
}

TEST_CASE("when a connection that has served dies, a GET is sent again and a POST is not") {
  scripted rig(knowing);
  const xfuture<response> first = rig.client.get("/");
  frame_peer old(rig);
  old.answer(old.await(NGHTTP2_HEADERS), "ok");
  first.get();
  const xfuture<response> safe = rig.client.get("/");
  const xfuture<response> unsafe = rig.client.post("/", "a");
  old.await(NGHTTP2_DATA);
  GENERATE(true, false) ? old.link.abort() : static_cast<void>(old.link.close());
  frame_peer fresh(rig);
  fresh.answer(fresh.await(NGHTTP2_HEADERS), "again");
  CHECK(safe.get().text() == "again");
  CHECK_FALSE(never_sent(failure_of(unsafe)));
}

TEST_CASE("an answer that would mean something else in HTTP/1 fails its request alone") {
  scripted rig({.max_head = 1000, .http2 = http2_mode::prior_knowledge});
  xfuture<response> asked = rig.client.get("/");
  frame_peer peer(rig);
  for (const auto& [name, value] : field_list{{"x", "a\r\nset-cookie: b"},
                                              {"X", "a"},
                                              {"connection", "close"},
                                              {"transfer-encoding", "chunked"},
                                              {"content-length", "2"},
                                              {"content-length", "4"},
                                              {":status", "404"},
                                              {"x", std::string(1000, 'x')}}) {
    CAPTURE(name, value);
    const std::int32_t id = peer.await(NGHTTP2_HEADERS);
    peer.head(id, {{":status", "200"}, {name, value}});
    peer.send(frame(NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, id, "abc"));
    CHECK(failure_of(std::exchange(asked, rig.client.get("/"))).is(error_kind::protocol));
  }
  const std::int32_t id = peer.await(NGHTTP2_HEADERS);
  peer.head(id, {{":status", "103"}, {"link", "</a>"}});
  peer.answer(id, "ok");
  CHECK(asked.get().text() == "ok");
  CHECK(rig.dialled.size() == 1);
}

TEST_CASE("a head that is too large to send fails its request, and the server hears nothing of it") {
  scripted rig(knowing);
  const xfuture<response> other = rig.client.get("/");
  frame_peer peer(rig);
  const std::int32_t id = peer.await(NGHTTP2_HEADERS);
  CHECK(failure_of(rig.client.get("/", {.headers = {{"x", std::string(1 << 20, 'x')}}})).is(error_kind::range));
  other.cancel();
  CHECK(peer.await(NGHTTP2_RST_STREAM) == id);
}

TEST_CASE("data that was under way when a request was cancelled is no flood") {
  scripted rig(knowing);
  const xfuture<response> dropped = rig.client.get("/");
  frame_peer peer(rig);
  const std::int32_t id = peer.await(NGHTTP2_HEADERS);
  peer.head(id, {{":status", "200"}});
  dropped.cancel();
  peer.await(NGHTTP2_RST_STREAM);
  const xfuture<response> asked = rig.client.get("/");
  const std::int32_t next = peer.await(NGHTTP2_HEADERS);
  std::string late;
  for (int count = 0; count < 3000; ++count) late += frame(NGHTTP2_DATA, 0, id, "x");
  peer.send(late);
  peer.answer(next, "ok");
  CHECK(xf::timeout(asked, 1h).get().text() == "ok");
  CHECK(rig.dialled.size() == 1);
}

TEST_CASE("a server that floods the client gets a GOAWAY") {
  scripted rig(knowing);
  const xfuture<response> asked = rig.client.get("/");
  frame_peer peer(rig);
  peer.head(peer.await(NGHTTP2_HEADERS), {{":status", "200"}});
  const std::string one = GENERATE(frame(NGHTTP2_DATA, 0, 1), frame(NGHTTP2_PING, 0, 0, "12345678"));
  std::string flood;
  for (int count = 0; count < 5000; ++count) flood += one;
  peer.send(flood);
  CHECK(failure_of(asked).is(error_kind::protocol));
  peer.await(NGHTTP2_GOAWAY);
  CHECK(peer.payload.substr(4, 4) == word(NGHTTP2_ENHANCE_YOUR_CALM));
}

TEST_CASE("a window that never opens ends at the write timeout, and an idle connection with a GOAWAY") {
  scripted rig({.write_timeout = 5s, .idle_timeout = 10s, .http2 = http2_mode::prior_knowledge});
  const clock::time_point start = clock::now();
  const xfuture<response> stuck = rig.client.post("/", pattern(100'000));
  frame_peer peer(rig);
  CHECK(peer.await(NGHTTP2_RST_STREAM) == 1);
  CHECK(summary_of(stuck) == "timeout, sending, sent");
  peer.send(frame(NGHTTP2_SETTINGS, 0, 0));  // a sign of life
  peer.await(NGHTTP2_GOAWAY);
  CHECK((clock::now() - start) / 1s == 15);
  CHECK_FALSE(peer.link.receive().get());
}

// A connection that has answered one request, and is idle.
frame_peer proven_peer(scripted& rig) {
  const xfuture<response> first = rig.client.get("/");
  frame_peer peer(rig);
  peer.answer(peer.await(NGHTTP2_HEADERS), "ok");
  first.get();
  return peer;
}

TEST_CASE("a connection that has gone silent costs one request, and then is closed") {
  scripted rig(knowing);
  frame_peer silent = proven_peer(rig);
  SECTION("at its head timeout") { CHECK(error_kind_of(rig.client.get("/", {.head_timeout = 200ms})) == "timeout"); }
  SECTION("at a caller's own deadline") { CHECK(error_kind_of(xf::timeout(rig.client.get("/"), 200ms)) == "timeout"); }
  SECTION("in a body") {
    const xfuture<response> cut = rig.client.get("/", {.body_timeout = 200ms});
    silent.head(silent.await(NGHTTP2_HEADERS), {{":status", "200"}});
    CHECK(error_kind_of(cut) == "timeout");
  }
  const clock::time_point start = clock::now();
  const xfuture<response> next = rig.client.post("/", "a");
  frame_peer fresh(rig);
  fresh.answer(fresh.await(NGHTTP2_HEADERS), "ok");
  CHECK(next.get().text() == "ok");
  CHECK(clock::now() - start < 1s);
  silent.await(NGHTTP2_GOAWAY);
  CHECK((clock::now() - start) / 1s == 5);
}

TEST_CASE("five seconds of silence send new requests elsewhere, and one under way may still be answered") {
  scripted rig(knowing);
  frame_peer stalled = proven_peer(rig);
  const xfuture<response> patient = rig.client.get("/");
  xf::sleep(5100ms).get();
  const xfuture<response> next = rig.client.get("/");
  frame_peer fresh(rig);
  fresh.answer(fresh.await(NGHTTP2_HEADERS), "ok");
  CHECK(next.get().text() == "ok");
  xf::sleep(40s).get();
  stalled.answer(stalled.await(NGHTTP2_HEADERS), "late");
  CHECK(patient.get().text() == "late");
}

TEST_CASE("a slow endpoint keeps its connection") {
  scripted rig(knowing);
  frame_peer peer = proven_peer(rig);
  for (int round = 0; round < 5; ++round) {
    const xfuture<response> slow = rig.client.get("/");
    const std::int32_t id = peer.await(NGHTTP2_HEADERS);
    peer.answer_ping();
    xf::sleep(20s).get();
    CHECK(error_kind_of(rig.client.get("/", {.head_timeout = 1s})) == "timeout");
    peer.answer_ping();
    peer.answer(id, "ok");
    CHECK(slow.get().text() == "ok");
  }
  CHECK(rig.dialled.size() == 1);
}

TEST_CASE("a server gets at most two pings between two of its answers, as gRPC demands") {
  scripted rig(knowing);
  frame_peer peer = proven_peer(rig);
  const xfuture<response> watch = rig.client.get("/", {.timeout = 10h, .head_timeout = 10h});
  const std::int32_t id = peer.await(NGHTTP2_HEADERS);
  peer.answer_ping();
  xf::sleep(1s).get();
  CHECK(error_kind_of(rig.client.get("/", {.head_timeout = 1s})) == "timeout");
  peer.answer_ping();
  xf::sleep(1s).get();
  CHECK(error_kind_of(rig.client.get("/", {.head_timeout = 30s})) == "timeout");
  xf::sleep(1h).get();
  peer.answer(id, "ok");
  CHECK(watch.get().text() == "ok");
  peer.await(NGHTTP2_GOAWAY);
  CHECK(peer.pings == 2);
}

TEST_CASE("a request to upgrade gets an HTTP/1.1 connection, though others use HTTP/2") {
  const memory_site client(version::http2_over_tls, with_tunnels());
  CHECK(client.get("/").get().version() == "HTTP/2");
  response switched = client.get("/ws", upgrading).get();
  CHECK(switched.header("x-seen") == "HTTP/1.1 GET /ws");
  check_echo(switched);
}

TEST_CASE("with prior knowledge an upgrade is an extended CONNECT, whose answer reads as a 101") {
  const memory_site client(version::http2, with_tunnels());
  response switched = client.get("/ws?a", upgrading).get();
  CHECK(switched.status() == 101);
  CHECK(switched.header("x-seen") == "HTTP/2 CONNECT /ws?a");
  CHECK_FALSE(switched.header("x-had-key"));
  CHECK(switched.header("upgrade") == "websocket");
  CHECK(switched.header("sec-websocket-accept") == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
  CHECK(client.get("/nowhere", upgrading).get().status() == 404);
  check_echo(switched);

  response connected = client.fetch("CONNECT", "other.test:443").get();
  CHECK(connected.header("x-seen") == "HTTP/2 CONNECT other.test:443");
  check_echo(connected);
}

TEST_CASE("an upgrade fails if the server's settings do not allow it") {
  scripted rig(knowing);
  const xfuture<response> asked = rig.client.get("/", upgrading);
  const frame_peer peer(rig);
  CHECK(error_kind_of(asked) == "unsupported");
}

}  // namespace
}  // namespace xf::http::client_test
