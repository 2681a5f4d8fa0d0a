// What the server puts on an HTTP/1 connection, and when it closes one.
#include <atomic>

#include "tests/http/site.hpp"
#include "tests/testbed/routes.hpp"

namespace xf::http::test {
namespace {

const std::string chunked = "Transfer-Encoding: chunked\r\n";

std::string length(std::size_t size) { return "Content-Length: " + std::to_string(size) + "\r\n"; }

std::string with_body(std::string_view method_and_target, std::string_view body, const std::string& fields = {}) {
  return request_text(method_and_target, fields + length(body.size()), body);
}

TEST_CASE("a connection serves request after request until one side asks to close") {
  router app = testbed::routes();
  app.get("/bye", [] { return text("bye").with_header("Connection", "close"); });
  const site server(each_http1(), app);
  wire client = server.connect();
  for (const char* target : {"GET /plaintext", "GET /coro", "GET /delay/1", "GET /bytes/5", "GET /nowhere"}) {
    const answer seen = client.ask(request_text(target));
    CHECK(seen.whole);
    CHECK(seen.header("connection") == "(none)");
  }

  const std::string last = GENERATE(request_text("GET /plaintext", "Connection: close\r\n"),
                                    request_text("GET /delay/1", "Connection: Close\r\n"), request_text("GET /bye"),
                                    request_text("CONNECT a:443"));
  CHECK(client.ask(last + hello_request).header("connection") == "close");
  CHECK(client.ends_cleanly());
}

TEST_CASE("pipelined requests are answered in order, however long each takes") {
  const site server(each_http1(), testbed::routes());
  wire client = server.connect();
  const field_list round = {{request_text("GET /delay/1"), "200 done"},
                            {hello_request, hello},
                            {with_body("POST /echo", "abc") + "\r\n", "200 abc"},
                            {request_text("POST /echo", chunked, "1\r\nd\r\n0\r\n\r\n"), "200 d"},
                            {with_body("POST /plaintext", hello_request), hello},
                            {request_text("GET /bytes/3"), "200 xxx"}};
  std::string all;
  for (int count = 0; count < 10; ++count) {
    for (const auto& [request, expected] : round) all += request;
  }
  client.send(all);
  for (int count = 0; count < 10; ++count) {
    for (const auto& [request, expected] : round) REQUIRE(client.read_answer().summary() == expected);
  }
}

TEST_CASE("a client that pipelines and does not read holds up its own requests") {
  constexpr int requests = 256;
  const bytes piece = std::string(std::size_t{1} << 20, 'x');
  std::atomic<int> served{0};
  const site server(each_http1(), [&] {
    ++served;
    return text(piece);
  });
  wire client = server.connect();
  std::string all;
  for (int count = 0; count < requests; ++count) all += hello_request;
  client.send(all);
  client.read_head();
  for (int before = -1; std::exchange(before, served) != served;) server.catch_up();
  CHECK(served < requests / 4);
  for (const int stalled_at = served; served == stalled_at;) REQUIRE_FALSE(client.receive().empty());
}

TEST_CASE("the forms that real clients send are served") {
  const site server(each_http1(), testbed::routes());
  wire client = server.connect();

  SECTION("a GET with a body") {
    client.send(with_body("GET /inspect/x", "abc") + hello_request);
    CHECK(contains(client.read_answer().body, "\"body_size\":3"));
    CHECK(client.read_answer().summary() == hello);
  }
  SECTION("a POST with neither a length nor chunking") {
    CHECK(client.ask(request_text("POST /echo")).summary() == "200 ");
  }
  SECTION("an offer of h2c") {
    const std::string offer = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n";
    CHECK(client.ask(with_body("POST /echo", "abc", offer)).summary() == "200 abc");
  }
  SECTION("a body that is held back for 100 Continue") {
    client.send(request_text("POST /echo", "Expect: 100-continue\r\n" + length(3)));
    CHECK(client.read_head().status == 100);
    CHECK(client.ask("abc").summary() == "200 abc");
  }
  SECTION("a body that does not wait for it") {
    CHECK(client.ask(with_body("POST /echo", "abc", "Expect: 100-continue\r\n")).summary() == "200 abc");
  }
  SECTION("an absolute target") { CHECK(client.ask(request_text("GET http://b/plaintext?x")).summary() == hello); }
  SECTION("OPTIONS *") { CHECK(client.ask(request_text("OPTIONS *")).status == 204); }
  CHECK(client.ask(hello_request).summary() == hello);
}

TEST_CASE("a request gives the same result wherever it is cut in two") {
  const site server(each_http1(), testbed::routes());
  const std::string request = GENERATE(
      "\r\n" + request_text("GET /inspect/a%20b?q=1", "Cookie: a=b\r\n"), with_body("POST /echo", "abcdef"),
      with_body("POST /plaintext", "dropped"), request_text("POST /plaintext", chunked, "2\r\nab\r\n0\r\n\r\n"),
      request_text("POST /echo", chunked, "2;x=y\r\nab\r\n3\r\ncde\r\n0\r\nX-Sum: 5\r\n\r\n"));
  wire client = server.connect();
  const answer expected = client.ask(request);
  REQUIRE(expected.status == 200);
  for (std::size_t cut = 1; cut < request.size(); ++cut) {
    CAPTURE(request, cut);
    client.send(request.substr(0, cut));
    server.catch_up();
    const answer seen = client.ask(request.substr(cut));
    REQUIRE(seen.summary() == expected.summary());
    REQUIRE(seen.trailers == expected.trailers);
  }
  CHECK(client.ask(hello_request).summary() == hello);
}

TEST_CASE("a bad request is refused wherever it is cut in two") {
  const site server(protocol::http1, testbed::routes());
  const std::string request = GENERATE(request_text("POST /inspect/", length(1) + chunked, "0\r\n\r\n"),
                                       request_text("POST /inspect/", chunked, "1\r\na\r\nz\r\n\r\n"));
  for (std::size_t cut = 1; cut < request.size(); ++cut) {
    CAPTURE(request, cut);
    wire client = server.connect();
    client.send(request.substr(0, cut));
    server.catch_up();
    REQUIRE(client.ask(request.substr(cut) + hello_request).status == 400);
    REQUIRE(client.ends_cleanly());
  }
}

TEST_CASE("ambiguous framing is refused, runs no handler, and closes only its own connection") {
  std::atomic<int> handled{0};
  const site server(each_http1(), [&] { return text(std::to_string(++handled)); });
  wire bystander = server.connect();
  const std::vector<std::pair<std::string, int>> cases = {
      {request_text("POST /", length(5) + chunked, "0\r\n\r\n"), 400},
      {request_text("POST /", length(1) + length(2), "ab"), 400},
      {request_text("POST /", "Content-Length: +1\r\n", "a"), 400},
      {request_text("POST /", chunked, "0x1\r\na\r\n0\r\n\r\n"), 400},
      {request_text("POST /", chunked, "1\r\nab\r\n0\r\n\r\n"), 400},
      {request_text("POST /", chunked, "10000000000000000\r\n"), 400},
      {request_text("POST /", "Content-Length : 1\r\n", "a"), 400},
      {request_text("GET /", "X: a\rb\r\n"), 400},
      {request_text("GET /", "X: a\r\n folded\r\n"), 400},
      {request_text("GET /", "Host: b\r\n"), 400},
      {"GET / HTTP/1.1\r\nHost: a b\r\n\r\n", 400},
      {"GET / HTTP/1.1\r\n\r\n", 400},
      {"POST / HTTP/1.0\r\n" + chunked + "\r\n0\r\n\r\n", 400},
      {request_text("POST /", "Transfer-Encoding: chunked, gzip\r\n"), 400},
      {request_text("POST /", "Transfer-Encoding: gzip, chunked\r\n", "0\r\n\r\n"), 501},
      {request_text("GET /%zz"), 400},
      {request_text("GET /a%00"), 400},
      {request_text("GET /", "Expect: more\r\n"), 417}};
  for (const auto& [request, status] : cases) {
    CAPTURE(request);
    wire client = server.connect();
    const answer seen = client.ask(request + hello_request);
    CHECK(seen.status == status);
    CHECK(seen.header("connection") == "close");
    CHECK(client.ends_cleanly());
  }
  CHECK(bystander.ask(hello_request).summary() == "200 1");
}

TEST_CASE("a bad chunk after the response has begun breaks that response off") {
  const site server(each_http1(), testbed::routes());
  wire client = server.connect();
  client.send(request_text("POST /echo", chunked, "1\r\na\r\n"));
  answer seen = client.read_head();
  CHECK(client.read_piece(seen) == "a");
  client.send("z\r\n" + hello_request);
  CHECK(client.receive_all() == "\r\n");  // ends the chunk that was read, and no last chunk follows
  CHECK_FALSE(client.ended_badly());
}

// They may take several reads, and so the handler may have begun.
TEST_CASE("trailers past their limit are a 431, and close the connection") {
  const site server(each_http1(), testbed::routes());
  wire client = server.connect();
  const auto with_trailers = [](std::size_t size) {
    return request_text("POST /inspect/", chunked, "0\r\nX: " + std::string(size - 7, 'x') + "\r\n\r\n");
  };
  CHECK(client.ask(with_trailers(8192)).status == 200);
  CHECK(client.ask(with_trailers(8193) + hello_request).status == 431);
  CHECK(client.ends_cleanly());
}

TEST_CASE("HTTP/1.0 is never chunked or sent 100 Continue, and is kept open only if it asks") {
  const site server(each_http1(), testbed::routes());
  wire client = server.connect();
  const answer kept = client.ask("GET /plaintext HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
  CHECK(kept.summary() == hello);
  CHECK(kept.header("connection") == "keep-alive");

  answer last;
  SECTION("it does not ask") {
    client.send("POST /echo HTTP/1.0\r\nExpect: 100-continue\r\n" + length(3) + "\r\n");
    server.catch_up();
    last = client.ask("xxx");
  }
  SECTION("it asks, but the size is unknown") {
    last = client.ask("GET /bytes/3 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
  }
  CHECK(last.summary() == "200 xxx");
  CHECK(last.header("transfer-encoding") == "(none)");
  CHECK(last.header("connection") == "close");
  CHECK(client.ends_cleanly());
}

TEST_CASE("a body that closing would end is broken off with a reset") {
  site server(each_http1(), [] {
    return response(200, body::from_writer([](body_writer out) -> xfuture<void> {
                      co_await out.write("abc");
                      co_await sleep(1ms);
                      out.abort();
                    }));
  });
  wire client = server.connect();
  CHECK_FALSE(client.ask("GET / HTTP/1.0\r\n\r\n").whole);
  CHECK(client.ended_badly());
  CHECK(contains(server.log.take(), "aborted"));
}

TEST_CASE("a handler's fields and body cannot change how its response is framed") {
  const bool waits = GENERATE(false, true);
  const site server(each_http1(), [waits](request req) -> xfuture<response> {
    if (waits) co_await sleep(1ms);
    co_return response(req.query<int>("status").value_or(200),
                       {{"Content-Length", "1"}, {"Transfer-Encoding", "chunked"}, {"Date", "then"}}, "abc");
  });
  wire client = server.connect();
  CHECK(client.ask(request_text("GET /?status=204")).header("content-length") == "(none)");
  CHECK(client.ask(request_text("GET /?status=304")).summary() == "304 ");
  CHECK(client.ask(request_text("HEAD /")).header("content-length") == "3");
  const answer seen = client.ask(request_text("GET /", "Connection: close\r\n"));
  CHECK(seen.summary() == "200 abc");
  CHECK(seen.header("date") == "then");
  CHECK(client.ends_cleanly());
}

TEST_CASE("a small rest of a dropped body is discarded, and a large one ends the connection") {
  constexpr std::size_t most_discarded = 65536;
  const site server(each_http1(), testbed::routes());
  wire client = server.connect();

  SECTION("at the limit") {
    CHECK(client.ask(request_text("POST /plaintext", length(most_discarded))).header("connection") == "(none)");
    CHECK(client.ask(std::string(most_discarded, 'x') + hello_request).summary() == hello);
    return;
  }
  SECTION("past it") {
    CHECK(client.ask(request_text("POST /plaintext", length(most_discarded + 1))).header("connection") == "close");
    client.send(std::string(most_discarded + 1, 'x'));
  }
  SECTION("past it, in chunks") {
    CHECK(client.ask(request_text("POST /plaintext", chunked)).summary() == hello);
    for (int count = 0; count < 17; ++count) client.send("1000\r\n" + std::string(4096, 'x') + "\r\n");
    client.send("0\r\n\r\n");
  }
  SECTION("one that waits for 100 Continue, and so may never come") {
    const answer seen = client.ask(request_text("POST /plaintext", "Expect: 100-continue\r\n" + length(1)));
    CHECK(seen.summary() == hello);
    CHECK(seen.header("connection") == "close");
    client.send("x");
  }
  client.send(hello_request);
  CHECK(client.ends_cleanly());
}

TEST_CASE("a client that is refused in the middle of an upload can go on sending, and read the answer") {
  const site server(each_http1(), testbed::routes());
  wire client = server.connect();
  client.send(request_text("POST /inspect/", length(1'000'000'000)));
  for (int count = 0; count < 16; ++count) {
    server.catch_up();
    REQUIRE(client.send(std::string(16384, 'x')));
  }
  CHECK(client.read_answer().summary() == "413 the body is larger than 8388608 bytes\n");
  CHECK(client.ends_cleanly());
}

TEST_CASE("a client that half-closes gets whatever needs no other wait") {
  const bool cancels = GENERATE(true, false);
  const site server(each_http1(), testbed::routes(), {.cancel_on_half_close = cancels});
  const std::string content = pattern(500'000);
  const field_list cases = {{hello_request, hello},
                            {request_text("GET /coro"), hello},
                            {with_body("POST /echo", "abc"), "200 abc"},
                            {with_body("POST /echo", content), "200 " + content},
                            {request_text("POST /echo", chunked, "1\r\na\r\n0\r\n\r\n"), "200 a"},
                            {with_body("POST /inspect/", content), "\"body_size\":500000"},
                            {request_text("GET /bytes/8000000"), "200 xxx"}};
  for (const auto& [request, expected] : cases) {
    CAPTURE(request.substr(0, 80));
    wire client = server.connect();
    client.send(request + hello_request);
    client.finish_sending();
    const answer seen = client.read_answer();
    CHECK(seen.whole);
    CHECK(contains(seen.summary(), expected));
    CHECK(client.read_answer().summary() == hello);
    CHECK(client.ends_cleanly());
  }
}

TEST_CASE("a half-close cancels a handler that waits, unless the option says that only a reset does") {
  const bool cancels = GENERATE(true, false);
  journal events;
  router app = testbed::routes();
  app.get("/waits", [&]() -> xfuture<response> {
    co_await wait_for_cancel(events);
    co_return response();
  });
  const site server(each_http1(), app, {.cancel_on_half_close = cancels});

  wire delayed = server.connect();
  delayed.send(request_text(cancels ? "GET /delay/1000000" : "GET /delay/20"));
  delayed.finish_sending();
  CHECK(delayed.read_answer().summary() == (cancels ? "0  (broken)" : "200 done"));

  wire waiting = server.connect();
  waiting.send(request_text("GET /waits"));
  CHECK(events.take() == "waiting");
  waiting.finish_sending();
  if (!cancels) {
    server.catch_up();
    CHECK(events.empty());
    waiting.reset();
  }
  CHECK(events.take() == "cancelled");
}

TEST_CASE("a request that ends early is a 400") {
  const site server(each_http1(), testbed::routes());
  for (const auto& [request, part] : field_list{{"GET / HTTP/1.1\r\nHo", "head"},
                                                {request_text("POST /inspect/", length(5), "abc"), "body"},
                                                {request_text("POST /inspect/", chunked, "1\r\na\r\n"), "body"}}) {
    wire client = server.connect();
    client.send(request);
    client.finish_sending();
    CHECK(client.read_answer().summary() == "400 the request ended in its " + part + '\n');
    CHECK(client.ends_cleanly());
  }
}

TEST_CASE("a failed handshake disturbs no other connection") {
  const site server(protocol::http1_over_tls, [](request req) { return text(req.tls()->alpn()); });
  wire secure = server.connect();
  wire plain(server.server->local());
  plain.send(hello_request);
  CHECK_FALSE(contains(plain.receive_all(), "HTTP/1.1 200"));
  CHECK(secure.ask(hello_request).summary() == "200 http/1.1");
}

}  // namespace
}  // namespace xf::http::test
