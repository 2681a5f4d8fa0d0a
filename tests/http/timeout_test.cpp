// The server in virtual time, on a network in memory.
#include <xfuture/net.hpp>
#include <xfuture/tls.hpp>

#include "core/internal/loop_core.hpp"
#include "tests/http/virtual_site.hpp"

namespace xf::http::test {
namespace {

constexpr clock::duration limit = hasty_body_timeout;
const std::string endless_request = request_text("GET /bytes/1000000000000");

TEST_CASE("each wait for a client ends at its time limit") {
  struct wait {
    std::string what;
    server_options options;
    std::string sent;
    strings answers;
  };
  const std::string two = "Content-Length: 2\r\n";
  const protocol spoken = each_http1();
  for (const wait& each : std::vector<wait>{
           {"a first request", {.head_timeout = limit}, "", {}},
           {"the rest of a head", {.head_timeout = limit}, "GET / HT", {"408"}},
           {"the rest of a later head", {.head_timeout = limit}, hello_request + "GET / HT", {"200", "408"}},
           {"the next request", {.idle_timeout = limit}, hello_request + "\r\n", {"200"}},
           {"a body", {.body_timeout = limit}, request_text("POST /count", two, "a"), {"408"}},
           {"a body, by route", {}, request_text("POST /hasty", two), {"408"}},
           {"a body that is discarded", {.body_timeout = limit}, request_text("POST /nowhere", two), {"404"}},
       }) {
    const virtual_site site(spoken, each.options);
    const strings answers = statuses(site.connect(each.sent));
    CAPTURE(each.what, site.loop.elapsed());
    CHECK(answers == each.answers);
    CHECK(site.has_taken(limit));
  }
}

TEST_CASE("each wait for an HTTP/2 client ends at its time limit") {
  const protocol spoken = each_http2();
  std::optional<virtual_site> site;
  SECTION("for a first request") {
    CHECK(site.emplace(spoken, server_options{.head_timeout = limit}).connect_http2().await_goaway() == "NO_ERROR");
  }
  SECTION("for the next request, whatever pings come") {
    h2_wire client = site.emplace(spoken, server_options{.idle_timeout = limit}).connect_http2();
    client.get("/plaintext");
    for (int count = 0; count < 6; ++count) {
      CHECK(client.ping());
      site->loop.advance(1s);
    }
    CHECK(client.await_goaway() == "NO_ERROR");
  }
  SECTION("for the rest of a head") {
    h2_wire client = site.emplace(spoken, server_options{.head_timeout = limit}).connect_http2();
    client.connection().send(frame(NGHTTP2_HEADERS, 0, 1, packed_field(":method", "GET")));
    CHECK(client.await_goaway() == "ENHANCE_YOUR_CALM");
  }
  SECTION("for a body, read or discarded") {
    h2_wire client = site.emplace(spoken, server_options{.body_timeout = limit}).connect_http2();
    const bool is_read = GENERATE(true, false);
    const std::int32_t id = client.open(request_fields("POST", is_read ? "/count" : "/nowhere"), false);
    CHECK(client.await_reset(id) == "NO_ERROR");
    CHECK(client.read_answer(id).status == (is_read ? 408 : 404));
  }
  SECTION("for a window that never opens") {
    h2_wire client = site.emplace(spoken, server_options{.write_timeout = limit}).connect_http2(GENERATE(0, 5));
    for (const std::int32_t id : {client.get("/plaintext"), client.get("/bytes/1000000000000")}) {
      CHECK(client.await_reset(id) == "CANCEL");
      CHECK(client.read_answer(id).summary().ends_with("(broken)"));
    }
    CHECK(client.ping());
  }
  CAPTURE(site->loop.elapsed());
  CHECK(site->has_taken(limit));
}

TEST_CASE("a handshake ends at its time limit") {
  const virtual_site site(protocol::http1_over_tls, {.handshake_timeout = limit});
  CHECK(error_kind_of(net::dial(site.server->local()).get().receive()) == "io");
  CHECK(site.has_taken(limit));
}

TEST_CASE("the wait for a PROXY header ends at the handshake's time limit") {
  const captured_log log;
  const virtual_site site(
      protocol::http1,
      {.listeners = {{.address = "127.0.0.1:0", .proxy_protocol_from = {"127.0.0.0/8"}}}, .handshake_timeout = limit});
  site.connect("PROXY ").receive().wait();
  CHECK(site.has_taken(limit));
}

TEST_CASE("a client that takes nothing of a response is dropped after the write timeout") {
  virtual_site site(each_http1(), {.write_timeout = limit});
  const net::stream client = site.connect(endless_request);
  site.loop.advance(limit - 1ms);
  CHECK(site.network.open_ends() == 2);
  CHECK(error_kind_of(client.wait(net::stream_condition::ended)) == "io");
  CHECK(site.loop.elapsed() <= limit * 3 / 2);
}

TEST_CASE("the time for a head is a total, which trickling does not extend") {
  virtual_site site(protocol::http1, {.head_timeout = limit});
  const net::stream client = site.connect("GET /");
  while (client.wait(net::stream_condition::readable).wait_for(limit / 10) != wait_status::ok) {
    REQUIRE(site.loop.elapsed() < 2 * limit);
    client.send("x").get();
  }
  CHECK(site.has_taken(limit));
  CHECK(next_answer(client).starts_with("408"));
}

TEST_CASE("a client that keeps within each time limit is served for longer than it") {
  virtual_site site(each_http1(),
                    {.min_body_rate = 1, .body_timeout = limit, .write_timeout = limit, .idle_timeout = limit});
  const net::stream client = site.connect();
  const auto keep_pace = [&](const std::function<void()>& step) {
    for (int count = 0; count < 5; ++count) {
      site.loop.advance(limit - 1ms);
      step();
    }
  };

  SECTION("between requests") {
    keep_pace([&] {
      client.send(hello_request).get();
      CHECK(next_answer(client) == "200 Hello, World!");
    });
  }
  SECTION("in a body") {
    client.send(request_text("POST /count", "Content-Length: 35\r\n")).get();
    keep_pace([&] { client.send("1234567").get(); });
    CHECK(next_answer(client) == "200 35");
  }
  SECTION("in a response") {
    client.send(endless_request).get();
    keep_pace([&] { client.receive_exactly(500'000).get(); });
    CHECK(site.network.open_ends() == 2);
  }
  SECTION("and no limit runs while a handler works") {
    client.send(request_text("GET /delay/20000", "Content-Length: 1\r\n", "x")).get();
    CHECK(next_answer(client) == "200 done");
  }
}

TEST_CASE("lingering ends after two seconds, though the client sends on") {
  virtual_site site(protocol::http1, {});
  const net::stream client = site.connect(request_text("POST /count", "Content-Length: 1000000000\r\n"));
  CHECK(next_answer(client).starts_with("413"));
  while (client.send("x").result()) {
    REQUIRE(site.loop.elapsed() < limit);
    site.loop.advance(20ms);
  }
  CHECK(site.has_taken(2s));
}

TEST_CASE("a connection past the limit is turned away on a test network too") {
  const virtual_site site(protocol::http1, {.max_connections = 1});
  const net::stream first = site.connect();
  CHECK(next_answer(site.connect()) == "503 ");
}

/// A reverse proxy, and an upstream that the test plays.
struct virtual_proxy {
  explicit virtual_proxy(proxy_options options = {}) {
    options.upstreams = {"http://" + upstream.local().text()};
    front.emplace(proxy(options), server_options{.listen = "127.0.0.1:0"});
  }

  net::stream ask(const std::string& request = hello_request) const {
    net::stream client = net::dial(front->local()).get();
    client.send(request).get();
    return client;
  }
  /// Takes the next connection and its request's head.
  net::stream answer(const std::string& reply) const {
    net::stream peer = upstream.accept().get();
    peer.receive_until("\r\n\r\n").get();
    peer.send(reply).get();
    return peer;
  }

  captured_log log;
  test_loop loop;
  net::test_network network;
  net::listener upstream = net::listen("127.0.0.1:0");
  std::optional<server> front;
};

const std::string empty_reply = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

TEST_CASE("each wait for an upstream ends at its time limit") {
  std::optional<virtual_proxy> both;
  clock::duration expected = limit;
  SECTION("for a connection") {
    both.emplace(proxy_options{.connect_timeout = limit});
    both->network.freeze(both->upstream.local());
    CHECK(next_answer(both->ask()).starts_with("502"));
  }
  SECTION("for a head") {
    CHECK(next_answer(both.emplace(proxy_options{.head_timeout = limit}).ask()).starts_with("504"));
  }
  SECTION("for a piece of the answer") {
    const net::stream client = both.emplace(proxy_options{.body_timeout = limit}).ask();
    const net::stream peer = both->answer("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nx");
    CHECK(thrown_kind([&] { next_answer(client); }) != "none");
  }
  SECTION("for the next request") {
    const net::stream client = both.emplace(proxy_options{.idle_timeout = limit}).ask();
    CHECK_FALSE(both->answer(empty_reply).receive().get());
  }
  SECTION("in a tunnel, from its last byte") {
    const std::string upgrade = "Connection: upgrade\r\nUpgrade: websocket\r\n";
    const net::stream client = both.emplace(proxy_options{.tunnel_timeout = limit}).ask(request_text("GET /", upgrade));
    const net::stream peer = both->answer("HTTP/1.1 101 OK\r\n" + upgrade + "\r\n");
    client.receive_until("\r\n\r\n").get();
    both->loop.advance(limit - 1ms);
    client.send("x").get();
    CHECK(peer.receive().get() == "x");
    for (const net::stream& end : {client, peer}) CHECK(error_kind_of(end.receive()) == "io");
    expected += limit - 1ms;
  }
  CAPTURE(both->loop.elapsed().count());
  CHECK((both->loop.elapsed() >= expected && both->loop.elapsed() <= expected + 100ms));
}

TEST_CASE("an upstream that takes nothing of an upload is given up after the body's time limit") {
  virtual_proxy both({.body_timeout = limit});
  const net::stream client = both.ask(request_text("POST /", "Content-Length: 1000000000\r\n"));
  const xfuture<void> upload = client.send(std::string(4'000'000, 'x'));
  CHECK(next_answer(client).starts_with("504"));
  CHECK((both.loop.elapsed() >= limit && both.loop.elapsed() <= limit * 3 / 2));
  client.abort();
  static_cast<void>(upload.result());
}

TEST_CASE("the proxy keeps 1024 idle connections to an upstream") {
  virtual_proxy both;
  const auto count = GENERATE(as<std::size_t>(), 1024, 1025);
  std::vector<net::stream> ends;
  for (std::size_t index = 0; index < count; ++index) {
    ends.push_back(both.ask());
    ends.push_back(both.answer(""));
  }
  for (std::size_t index = 0; index < ends.size(); index += 2) {
    ends[index + 1].send(empty_reply).get();
    REQUIRE(next_answer(ends[index]) == "200 ");
  }
  both.loop.advance(1s);
  const auto has_ended = [](const net::stream& end) { return end.wait(net::stream_condition::ended).done(); };
  CHECK(std::cmp_equal(std::ranges::count_if(ends, has_ended), count - 1024));
}

TEST_CASE("100,000 requests may wait for an upstream's connections, and the next is a 503") {
  const captured_log log;
  const test_loop loop;
  const net::test_network network;
  const net::listener upstream = net::listen("127.0.0.1:0");
  const handler forward = proxy({.upstreams = {"http://" + upstream.local().text()}, .max_connections = 1});
  std::vector<xfuture<response>> answers;
  answers.push_back(forward(request("GET", "/")));
  const net::stream busy = upstream.accept().get();
  busy.receive().get();
  while (answers.size() <= 100'000) answers.push_back(forward(request("GET", "/")));
  CHECK(forward(request("GET", "/")).get().status() == 503);
  CHECK(std::ranges::none_of(answers, [](const auto& each) { return each.done(); }));
  for (const auto& each : answers) each.cancel();
  for (const auto& each : answers) each.wait();
}

TEST_CASE("a request past the proxy's connections waits for one, and an answer's head may have 128 KiB") {
  virtual_proxy both({.max_connections = 2});
  const std::array clients = {both.ask(), both.ask(), both.ask()};
  const std::array peers = {both.answer(""), both.answer("")};
  both.loop.advance(1s);
  CHECK_FALSE(both.upstream.try_accept());

  const auto reply_of = [](std::size_t size) {
    return std::string(empty_reply).insert(15, std::string(size - empty_reply.size(), 'K'));
  };
  peers[0].send(reply_of(131'072)).get();
  CHECK(next_answer(clients[0]) == "200 ");
  CHECK(peers[0].receive_until("\r\n\r\n").get());
  peers[0].send(reply_of(131'073)).get();
  CHECK(next_answer(clients[2]).starts_with("502"));
}

TEST_CASE("pipelined requests are answered however the network cuts and delays them") {
  const protocol spoken = each_http1();
  const std::string content = pattern(300);
  const std::string post = request_text("POST /count", "Content-Length: 300\r\n", content);
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    CAPTURE(seed);
    const virtual_site site(spoken, {}, {.seed = seed, .jitter = 9ms, .max_read = seed * seed, .window = 40 * seed},
                            {.strict = seed % 2 == 0});
    const net::stream client = site.connect(post + hello_request + post);
    for (const char* expected : {"200 300", "200 Hello, World!", "200 300"}) CHECK(next_answer(client) == expected);
  }
}

TEST_CASE("a reset at any moment leaves no connection behind") {
  const protocol spoken = each_http1();
  const captured_log log;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    CAPTURE(seed);
    virtual_site site(spoken, {}, {.seed = seed, .jitter = 9ms, .window = 200, .reset_chance = .05});
    const std::string ending = thrown_kind([&] {
      const net::stream client = site.connect(request_text("POST /count", "Content-Length: 3000\r\n", pattern(3000)));
      const std::string answer = next_answer(client);
      CHECK(answer == "200 3000");
    });
    CHECK((ending == "none" || ending == "io"));
    site.loop.advance(3s);
    CHECK(site.network.open_ends() == 0);
  }
}

TEST_CASE("a wait that a test network can never end is reported") {
  const auto never = clock::duration::max();
  virtual_site site(each_http1(), {.body_timeout = never});
  const net::stream client = site.connect(request_text("POST /count", "Content-Length: 1\r\n"));
  const auto answer = client.receive();
  CHECK_THROWS_WITH(answer.get(), Catch::Matchers::Matches(R"(.*it can never end[\s\S]*)"));
  answer.cancel();
  answer.wait();
}

TEST_CASE("the example in the manual of testing holds") {
  const test_loop loop;
  const net::test_network network({.seed = 7, .delay = 20ms, .max_read = 3});
  const server patient(testbed::routes(), {.listen = "192.0.2.1:80", .head_timeout = 1h});
  const net::stream client = net::dial("192.0.2.1:80").get();
  client.send("GET / HT").get();
  CHECK(client.receive_until("\r\n").get()->text() == "HTTP/1.1 408 Request Timeout\r\n");
  CHECK(loop.elapsed() > 1h);
}

TEST_CASE("a server on a socket is something to wait for, though it has no connection") {
  const loop own;
  const server idle(testbed::routes(), {.listen = "127.0.0.1:0"});
  run_queued();
  CHECK(xf::detail::loop_core::current("").expects_work());
}

}  // namespace
}  // namespace xf::http::test
