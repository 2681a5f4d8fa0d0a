// What the reverse proxy does to one exchange.
#include <unistd.h>

#include "tests/http/scripted_upstream.hpp"

namespace xf::http::test {
namespace {

const std::string own_fields =
    "X-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Proto: http\r\nX-Forwarded-Host: a\r\nVia: 1.1 xfuture\r\n";
const std::string chunked_head = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

/// One upstream behind a proxy, which is also mounted at "/api v1".
struct proxied {
  explicit proxied(protocol spoken = protocol::http1, proxy_options options = {}, const std::string& base_path = "")
      : front(spoken, mounted(std::move(options), upstream.url() + base_path)) {}

  static router mounted(proxy_options options, const std::string& url) {
    options.upstreams = {url};
    const handler forward = proxy(options);
    return router().mount("/api v1", forward).mount("/", forward);
  }

  /// The head that the upstream gets for a whole request.
  std::string head_for(const std::string& request) {
    wire client = front.connect();
    client.send(request);
    std::string head = upstream.accept();
    upstream.answer_with("");
    CHECK(client.read_answer().status == 200);
    return head;
  }

  scripted_upstream upstream;
  site front;
};

std::string first_line(const std::string& head) { return head.substr(0, head.find('\r')); }

TEST_CASE("the proxy keeps the bytes of the path and the query, less a mount's prefix") {
  const std::string base = GENERATE("", "/v2");
  proxied both(protocol::http1, {}, base);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"/a%2Fb/%7e//./c+d?q=%20+[x]|{y}&&?", "/a%2Fb/%7e//./c+d?q=%20+[x]|{y}&&?"},
      {"/a?", "/a?"},
      {"/api%20v1/x%41?y", "/x%41?y"},
      {"/%61pi%20v1", "/"},
      {"/api%20v1?y", "/?y"},
      {"/api%20v1//other.test/x", "//other.test/x"},
      {"/a/../b", "/a/../b"},
      {"/a..b/..c/c..", "/a..b/..c/c.."},
      {"http://b:81?y", "/?y"}};
  for (const auto& [sent, seen] : cases) {
    CHECK(first_line(both.head_for(request_text("GET " + sent))) == "GET " + base + seen + " HTTP/1.1");
  }
  CHECK(contains(both.head_for(request_text("GET http://b:81/x")), "\r\nHost: b:81\r\n"));

  for (const std::string climbing : {"/../x", "/a/../..", "/a/%2e%2E%2f../x", "/..;/x", "/a%5c..%5c..%5cx"}) {
    CHECK(both.front.get(climbing).status == 400);
  }
}

TEST_CASE("the proxy drops the fields of one hop and an untrusted peer's claims, and keeps the rest in order") {
  proxied both(protocol::http1, {.trusted_peers = {"10.0.0.0/8"}});
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"Connection: x-secret\r\nX-Secret: 1\r\n", own_fields},
      {"Connection: keep-alive, B\r\nb: 1\r\nconnection: c,host , x-forwarded-for,,via\r\nC: 2\r\n", own_fields},
      {"Keep-Alive: 5\r\nProxy-Connection: x\r\nProxy-Authorization: x\r\nUpgrade: x\r\nTE: gzip\r\n", own_fields},
      {"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: x\r\n", own_fields},
      {"Connection: TE\r\nTE: gzip, trailers\r\n", own_fields + "TE: trailers\r\n"},
      {"X-Forwarded-For: 10.0.0.1\r\nx-forwarded-proto: https\r\nX-Forwarded-Host: b\r\nX-Forwarded-Port: 1\r\n"
       "X_Forwarded_For: 10.0.0.1\r\nForwarded: for=10.0.0.1\r\nX-Real-IP: 10.0.0.1\r\n",
       own_fields},
      {"X.Forwarded.For: 10.0.0.1\r\nx.real~ip: 10.0.0.1\r\nX-Real-IPs: 2\r\n", "X-Real-IPs: 2\r\n" + own_fields},
      {"A: 1\r\nCookie: c=1\r\na: 2\r\nVia: 1.0 x\r\nMax-Forwards: 0\r\nAuthorization: y\r\n",
       "A: 1\r\nCookie: c=1\r\na: 2\r\nVia: 1.0 x\r\nMax-Forwards: 0\r\nAuthorization: y\r\n" + own_fields}};
  for (const auto& [sent, seen] : cases) {
    CHECK(both.head_for(request_text("GET /", sent)) == request_text("GET /", seen));
  }
  const std::string old = both.head_for("GET / HTTP/1.0\r\n\r\n");
  CHECK(contains(old, "Host: " + both.upstream.url().substr(7) + "\r\n"));
  CHECK(contains(old, "Via: 1.0 xfuture\r\n"));
}

TEST_CASE("a trusted peer's claims go on, with its own address added") {
  proxied both(protocol::http1_over_tls, {.trusted_peers = {"::1", "127.0.0.0/8"}, .rewrite_host = true});
  const std::string start = "GET / HTTP/1.1\r\nHost: " + both.upstream.url().substr(7) + "\r\n";
  CHECK(
      both.head_for(request_text("GET /", "X-Forwarded-For: a, b\r\nX-Forwarded-Host: c\r\nx-forwarded-for: d\r\n")) ==
      start +
          "X-Forwarded-Host: c\r\nX-Forwarded-For: a, b, d, 127.0.0.1\r\nX-Forwarded-Proto: https\r\n"
          "Via: 1.1 xfuture\r\n\r\n");
}

TEST_CASE("the upstream hears of the client that trust_proxies has found") {
  scripted_upstream upstream;
  router app;
  app.use(trust_proxies({.trusted_peers = {"127.0.0.1"}})).mount("/", proxy({.upstreams = {upstream.url()}}));
  const site front(protocol::http1, app);
  exchange asking =
      front.start({.fields = {{"X-Forwarded-For", "192.0.2.1, 192.0.2.2"}, {"X-Forwarded-Proto", "https"}}});
  CHECK(contains(upstream.accept(), "Host: a\r\nX-Forwarded-For: 192.0.2.2\r\nX-Forwarded-Proto: https\r\n"));
  upstream.answer_with("");
  CHECK(asking.result().whole);
}

TEST_CASE("the proxy counts Max-Forwards down, and itself answers what must not go on") {
  proxied both;
  CHECK(contains(both.head_for(request_text("OPTIONS /", "Max-Forwards: 3\r\n")), "Max-Forwards: 2\r\n"));
  CHECK(both.front.call({"OPTIONS", "/", {{"Max-Forwards", "0"}}}).status == 204);
  CHECK(both.front.call({"TRACE", "/", {{"Max-Forwards", "0"}}}).status == 501);
  std::string vias;
  for (int count = 0; count < 31; ++count) vias += "Via: 1.1 x\r\n";
  CHECK(contains(both.head_for(request_text("GET /", vias)), "1.1 xfuture\r\n"));
  CHECK(both.front.call({.fields = field_list(32, {"Via", "1.1 x"})}).status == 508);
  const site bare(protocol::http1, proxy({.upstreams = {both.upstream.url()}}));
  CHECK(bare.connect().ask(request_text("CONNECT a:443")).status == 501);
  CHECK_FALSE(both.upstream.has_caller());
}

TEST_CASE("every interim answer goes on, but for a 100 that the client has not asked for") {
  proxied both(each_protocol());
  exchange asking = both.front.start({});
  both.upstream.accept();
  both.upstream.send("HTTP/1.1 100 Continue\r\n\r\n");
  for (const int status : {102, 103, 104, 199}) {
    both.upstream.send("HTTP/1.1 " + std::to_string(status) + " Wait\r\nX-Step: 1\r\nKeep-Alive: 5\r\n\r\n");
    const answer interim = asking.head();
    CHECK(interim.status == status);
    CHECK(interim.fields == field_list{{"x-step", "1"}});
  }
  both.upstream.answer_with("done");
  CHECK(asking.result().summary() == "200 done");
}

TEST_CASE("an answer goes on as it is: not followed, not decoded, and with no cookie kept") {
  proxied both(each_protocol());
  exchange first = both.front.start({});
  both.upstream.accept();
  both.upstream.send(
      "HTTP/1.1 302 Found\r\nDate: then\r\nLocation: /b\r\nSet-Cookie: a=1\r\n"
      "Connection: x-hop\r\nX-Hop: 1\r\nKeep-Alive: 5\r\nSet-Cookie: b=2\r\nContent-Encoding: gzip\r\n"
      "Content-Length: 3\r\n\r\nabc");
  const answer given = first.result();
  CHECK(given.summary() == "302 abc");
  field_list fields = given.fields;
  std::erase(fields, field_list::value_type("content-length", "3"));
  CHECK(fields == field_list{{"date", "then"},
                             {"location", "/b"},
                             {"set-cookie", "a=1"},
                             {"set-cookie", "b=2"},
                             {"content-encoding", "gzip"},
                             {"via", "1.1 xfuture"}});

  // On the same connection.
  for (const auto& [framing, length] :
       field_list{{"Content-Length: 10", "10"}, {"Transfer-Encoding: chunked", "(none)"}}) {
    exchange next = both.front.start({"HEAD"});
    CHECK_FALSE(contains(both.upstream.read_until("\r\n\r\n"), "ookie"));
    both.upstream.send("HTTP/1.1 200 OK\r\n" + framing + "\r\n\r\n");
    CHECK(next.result().header("content-length") == length);
  }
}

TEST_CASE("the head goes on at once, and both bodies flow together, with their trailers") {
  proxied both(each_protocol());
  exchange asking = both.front.start({.method = "POST", .size = std::nullopt});
  CHECK(contains(both.upstream.accept(), "Transfer-Encoding: chunked\r\n"));
  both.upstream.send(chunked_head);
  CHECK(asking.head().status == 200);
  for (const std::string word : {"one", "two"}) {
    asking.write(word);
    CHECK(both.upstream.read(8) == "3\r\n" + word + "\r\n");
    both.upstream.send("3\r\n" + word + "\r\n");
    CHECK(asking.read() == word);
  }
  asking.finish({{"x-sum", "1"}});
  CHECK(both.upstream.read_until("\r\n\r\n") == "0\r\nx-sum: 1\r\n\r\n");
  both.upstream.send("0\r\nX-Sum: 2\r\n\r\n");
  const answer given = asking.result();
  CHECK(given.whole);
  CHECK(given.trailers == field_list{{"x-sum", "2"}});
}

TEST_CASE("a field that would be dropped from a head is dropped from the trailers too") {
  proxied both;
  const std::string fields = "Transfer-Encoding: chunked\r\nConnection: x-hop\r\n";
  const std::string ending = "0\r\nX-Hop: 1\r\nKeep-Alive: 5\r\nX-Real-IP: a\r\nX-Sum: 1\r\n\r\n";
  wire client = both.front.connect();
  client.send(request_text("POST /", fields, ending));
  both.upstream.accept();
  CHECK(both.upstream.read_until("\r\n\r\n") == "0\r\nX-Sum: 1\r\n\r\n");
  both.upstream.send("HTTP/1.1 200 OK\r\n" + fields + "\r\n" + ending);
  CHECK(client.read_answer().trailers == field_list{{"x-real-ip", "a"}, {"x-sum", "1"}});
}

TEST_CASE("the upstream decides whether a client that expects 100 Continue sends its body") {
  proxied both;
  const question upload{"PUT", "/", {{"Expect", "100-continue"}}, 4};
  exchange refused = both.front.start(upload);
  CHECK(contains(both.upstream.accept(), "Expect: 100-continue\r\n"));
  both.upstream.send("HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n");
  CHECK(refused.result().status == 413);

  exchange welcome = both.front.start(upload);
  both.upstream.accept();
  both.upstream.send("HTTP/1.1 100 Continue\r\n\r\n");
  CHECK(welcome.head().status == 100);
  welcome.write("body");
  both.upstream.answer_with(both.upstream.read(4));
  CHECK(welcome.result().summary() == "200 body");
}

TEST_CASE("an upstream that dies in the middle of a body breaks the client's transfer") {
  proxied both(each_protocol());
  const std::string start = GENERATE(chunked_head + "4\r\nhalf\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nhalf",
                                     "HTTP/1.1 200 OK\r\n\r\nhalf");
  exchange asking = both.front.start({});
  both.upstream.accept();
  both.upstream.send(start);
  asking.head();
  CHECK(asking.read() == "half");
  start.ends_with("OK\r\n\r\nhalf") ? both.upstream.peer.abort() : both.upstream.hang_up();
  CHECK_FALSE(asking.result().whole);
  CHECK(contains(both.front.log.take(), "while receiving the body"));
}

TEST_CASE("a streamed PUT that meets a dead connection goes again on a new one") {
  proxied both;
  wire client = both.front.connect();
  client.send(request_text("GET /"));
  both.upstream.accept();
  both.upstream.send("HTTP/1.1 204 No Content\r\n\r\n");
  CHECK(client.read_answer().status == 204);
  client.send(request_text("PUT /", "Content-Length: 8\r\n", "half"));
  both.upstream.read_until("half");
  both.upstream.peer.abort();
  CHECK(contains(both.upstream.accept(), "Content-Length: 8\r\n"));
  client.send("more");
  CHECK(both.upstream.read(8) == "halfmore");
  both.upstream.answer_with("ok");
  CHECK(client.read_answer().summary() == "200 ok");
}

TEST_CASE("an upstream that cannot be reached or understood is a 502, and a slow one a 504") {
  proxied both(protocol::http1, {.head_timeout = 1h});
  for (const std::string& bad : strings{"", "nonsense\r\n\r\n", "HTTP/1.1 200 OK\r\nA",
                                        "HTTP/1.1 101 Switching\r\nUpgrade: x\r\nConnection: upgrade\r\n\r\n"}) {
    CAPTURE(bad);
    exchange asking = both.front.start({});
    both.upstream.accept();
    both.upstream.send(bad);
    both.upstream.hang_up();
    CHECK(asking.result().summary() == "502 Bad Gateway\n");
    CHECK(contains(both.front.log.take(), both.upstream.url()));
  }
  // Whether the head has gone out by then depends on the driver.
  exchange asking = both.front.start({});
  both.upstream.accept();
  both.upstream.send(chunked_head + "zz\r\n");
  const std::string summary = asking.result().summary();
  CHECK((summary == "502 Bad Gateway\n" || summary == "200  (broken)"));
  CHECK(contains(both.front.log.take(), "the body is malformed"));

  both.upstream.stop();
  CHECK(both.front.get("/").status == 502);
  CHECK(contains(both.front.log.take(), "Connection refused"));

  proxied slow(protocol::http1, {.head_timeout = 10ms});
  CHECK(slow.front.get("/").status == 504);
  CHECK(contains(slow.front.log.take(), "head timeout"));
}

TEST_CASE("a client that leaves cancels the upstream's request") {
  proxied both(each_protocol());
  const bool after_the_head = GENERATE(false, true);
  exchange asking = both.front.start({});
  both.upstream.accept();
  if (after_the_head) {
    both.upstream.send(chunked_head);
    asking.head();
  }
  asking.leave();
  CHECK(both.upstream.is_reset());
}

TEST_CASE("a client's broken body is its own fault, and the upstream never sees it end") {
  proxied both;
  wire garbling = both.front.connect();
  garbling.send(request_text("POST /", "Transfer-Encoding: chunked\r\n"));
  both.upstream.accept();
  garbling.send("zz\r\n");
  CHECK(garbling.read_answer().status == 400);
  CHECK(both.upstream.is_reset());
}

TEST_CASE("a WebSocket handshake becomes a tunnel, with the early bytes of both sides and half-close") {
  proxied both(each_http1());
  const std::string asking = request_text(
      "GET /", "Connection: keep-alive, Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: k\r\n", "early");
  const auto switching = [](const std::string& to) {
    return "HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: " + to + "\r\nSec-WebSocket-Accept: a\r\n\r\nfirst";
  };
  wire client = both.front.connect();
  client.send(asking);
  const std::string head = both.upstream.accept();
  for (const char* line : {"Connection: Upgrade\r\n", "Upgrade: websocket\r\n", "Key: k\r\n"})
    CHECK(contains(head, line));
  both.upstream.send(switching("WebSocket"));
  const answer switched = client.read_head(true);
  CHECK(switched.status == 101);
  CHECK(switched.header("sec-websocket-accept") == "a");
  CHECK(client.receive() == "first");
  client.finish_sending();
  CHECK(both.upstream.read(5) == "early");
  CHECK_FALSE(patiently(both.upstream.peer.receive()));
  both.upstream.send("last");
  both.upstream.hang_up();
  CHECK(client.receive_all() == "last");
  CHECK_FALSE(client.ended_badly());

  wire misled = both.front.connect();
  misled.send(asking);
  both.upstream.accept();
  both.upstream.send(switching("h2c"));
  CHECK(misled.read_answer().status == 502);
  CHECK(contains(both.front.log.take(), "not asked for"));
}

TEST_CASE("an HTTP/2 request goes on as HTTP/1.1, and an extended CONNECT as an upgrade") {
  proxied both(protocol::http2);
  h2_wire client = both.front.connect_http2();
  const std::int32_t plain = client.open(request_fields("GET", "/", {{"cookie", "a=1"}, {"cookie", "b=2"}}), true);
  CHECK(both.upstream.accept() ==
        request_text("GET /",
                     "cookie: a=1; b=2\r\n" + own_fields.substr(0, own_fields.find("Via")) + "Via: 2 xfuture\r\n"));
  both.upstream.answer_with("ok");
  CHECK(client.read_answer(plain).summary() == "200 ok");

  const std::int32_t id = client.open(request_fields("CONNECT", "/chat", {{":protocol", "websocket"}}), false);
  const std::string head = both.upstream.accept();
  CHECK(first_line(head) == "GET /chat HTTP/1.1");
  CHECK(contains(head, "Upgrade: websocket\r\n"));
  CHECK(head.substr(head.find("Sec-WebSocket-Key: ") + 19 + 22, 4) == "==\r\n");
  both.upstream.send("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: a\r\n\r\n");
  client.write(id, "ping", true);
  both.upstream.send(both.upstream.read(4));
  both.upstream.hang_up();
  const answer seen = client.read_answer(id);
  CHECK(seen.summary() == "200 ping");
  CHECK(seen.header("sec-websocket-accept") == "(none)");
}

TEST_CASE("an upstream may be a Unix socket, or a name that speaks TLS") {
  scripted_upstream local("unix:@xfuture-proxy-" + std::to_string(::getpid()));
  const site front(protocol::http1, proxy({.upstreams = {local.url()}}));
  exchange asking = front.start({});
  CHECK(local.accept() == request_text("GET /", own_fields));
  local.answer_with("local");
  CHECK(asking.result().summary() == "200 local");

  const auto own = tls::server_context::self_signed({"app.test"});
  const server secure(front.workers, [](const request& req) { return text(req.tls().value().server_name()); },
                      {.listen = "127.0.0.1:0", .tls = own});
  const site gateway(protocol::http1, proxy({.upstreams = {"https://app.test:" + std::to_string(secure.port())},
                                             .tls = tls::client_context({.ca_pem = own.certificate_pem()}),
                                             .resolver = net::resolver({.hosts = {{"*", {"127.0.0.1"}}}})}));
  CHECK(gateway.get("/").summary() == "200 app.test");
}

TEST_CASE("a proxy refuses options that make no sense") {
  const strings one = {"http://127.0.0.1:1"};
  const std::vector<proxy_options> cases = {{},
                                            {.upstreams = {""}},
                                            {.upstreams = {"127.0.0.1:1"}},
                                            {.upstreams = {"http://127.0.0.1:1/?q"}},
                                            {.upstreams = {"http://"}},
                                            {.upstreams = {"unix:"}},
                                            {.upstreams = one, .connect_timeout = 0s},
                                            {.upstreams = one, .tunnel_timeout = 0s},
                                            {.upstreams = one, .failure_pause = -1s},
                                            {.upstreams = one, .max_connections = 0}};
  for (const proxy_options& options : cases) CHECK(thrown_kind([&] { proxy(options); }) == "argument");
}

}  // namespace
}  // namespace xf::http::test
