// 103 Early Hints, from a handler and through the proxy.
#include "tests/http/site.hpp"

namespace xf::http::test {
namespace {

// The answer waits for the end of the request's body, so the hints must have gone out by themselves.
xfuture<response> hint_then_echo(request req) {
  req.send_early_hints({{"Link", "</a.css>; rel=preload"}});
  req.send_early_hints({{"Link", "</b.js>"}, {"Content-Length", "5"}, {"Connection", "close"}});
  co_return response(200, co_await req.body().read_all());
}

void check_hints_from(const site& server) {
  exchange call = server.start({.method = "POST", .size = 2});
  call.write("o");
  for (const std::string link : {"</a.css>; rel=preload", "</b.js>"}) {
    const answer hints = call.head();
    CHECK(hints.status == 103);
    CHECK(hints.header("link") == link);
    CHECK(hints.header("content-length") == "(none)");
    CHECK(hints.header("connection") == "(none)");
  }
  call.write("k");
  CHECK(call.head().header("link") == "(none)");
  CHECK(call.result().summary() == "200 ok");
}

TEST_CASE("early hints go out at once, ahead of the answer") {
  check_hints_from(site(each_protocol(), hint_then_echo));
}

TEST_CASE("the proxy passes early hints on, with any version on either side") {
  const protocol inner = GENERATE(protocol::http1, protocol::http2);
  const site back(inner, hint_then_echo);
  const site front(GENERATE(protocol::http1, protocol::http2),
                   proxy({.upstreams = back.server->urls(),
                          .http2 = is_http2(inner) ? http2_mode::prior_knowledge : http2_mode::off}));
  check_hints_from(front);
}

TEST_CASE("an HTTP/1.0 client gets no early hints, not through the proxy either") {
  const site back(protocol::http1, hint_then_echo);
  const site front(protocol::http1, proxy({.upstreams = back.server->urls()}));
  for (const site* const each : {&back, &front}) {
    wire client = each->connect();
    client.send("POST / HTTP/1.0\r\nContent-Length: 2\r\n\r\nok");
    CHECK(client.receive_all().starts_with("HTTP/1.1 200 OK\r\n"));
  }
}

TEST_CASE("any thread may send early hints, and late ones reach neither this answer nor the next") {
  mailbox<request> kept;
  mailbox<xpromise<response>> answers;
  const protocol spoken = GENERATE(protocol::http1, protocol::http2);
  std::optional<site> server(std::in_place, spoken, [&](request req) {
    auto [answering, answered] = make_promise<response>();
    kept.put(std::move(req));
    answers.put(std::move(answering));
    return std::move(answered);
  });
  const auto play = [&](auto ask, auto read_head) {
    ask();
    const request first = kept.take();
    first.send_early_hints({{"Link", "</a>"}});
    CHECK(read_head().header("link") == "</a>");
    answers.take().resolve(response(204));
    CHECK(read_head().status == 204);

    ask();
    xpromise<response> second = answers.take();
    first.send_early_hints({{"Link", "</late>"}});
    server->catch_up();
    second.resolve(response(204));
    CHECK(read_head().status == 204);
  };
  if (is_http2(spoken)) {
    h2_wire client = server->connect_http2();
    std::int32_t id = 0;
    play([&] { id = client.get("/"); }, [&] { return client.read_head(id); });
  } else {
    wire client = server->connect();
    play([&] { client.send(hello_request); }, [&] { return client.read_head(); });
  }
  const request orphan = kept.take();
  server.reset();
  CHECK_NOTHROW(orphan.send_early_hints({{"Link", "</gone>"}}));
}

TEST_CASE("early hints do not take the place of a 100 Continue") {
  const site server(GENERATE(protocol::http1, protocol::http2), hint_then_echo);
  exchange call = server.start({"POST", "/", {{"Expect", "100-continue"}}, 2});
  for (const int status : {103, 103, 100}) CHECK(call.head().status == status);
  call.write("ok");
  CHECK(call.result().summary() == "200 ok");
}

}  // namespace
}  // namespace xf::http::test
