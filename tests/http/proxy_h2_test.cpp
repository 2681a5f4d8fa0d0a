// The reverse proxy with HTTP/2 on either side.
#include "tests/http/scripted_upstream.hpp"
#include "tests/testbed/routes.hpp"

namespace xf::http::test {
namespace {

/// A proxy in front of a server that it speaks HTTP/2 to.
struct chain {
  chain(protocol outer, protocol inner, const handler& app)
      : back(inner, app),
        front(outer, proxy({.upstreams = back.server->urls(),
                            .tls = tls::client_context({.ca_pem = certificate().certificate_pem()}),
                            .http2 = is_secure(inner) ? http2_mode::negotiated : http2_mode::prior_knowledge})) {}

  site back;
  site front;
};

TEST_CASE("a call in the manner of gRPC flows both ways at once to an HTTP/2 upstream, with its trailers") {
  const chain both(GENERATE(protocol::http1, protocol::http2), each_http2(), [](request req) {
    const std::string seen = std::string(req.version()) + ' ' + std::string(req.header("te").value_or(""));
    return response(200, std::move(req.body())).with_header("X-Seen", seen);
  });
  exchange call = both.front.start({"POST", "/", {{"TE", "trailers"}}, std::nullopt});
  CHECK(call.head().header("x-seen") == "HTTP/2 trailers");
  for (const std::string word : {"one", "two"}) {
    call.write(word);
    CHECK(call.read() == word);
  }
  const field_list trailers{{"grpc-status", "0"}, {"x-sum", "1"}, {"x-sum", "2"}};
  call.finish(trailers);
  const answer given = call.result();
  CHECK(given.whole);
  CHECK(given.trailers == trailers);
}

TEST_CASE("trailers that follow a length unannounced reach an HTTP/1.1 client that asks for trailers") {
  const chain both(protocol::http1, protocol::http2, [] {
    const auto produce = [](body_writer out) {
      out.set_trailers({{"X-Sum", "1"}});
      return out.write("text");
    };
    return response(200, body::from_writer(produce, 4));
  });
  const answer with_trailers = both.front.call({.fields = {{"TE", "trailers"}}});
  CHECK(with_trailers.summary() == "200 text");
  CHECK(with_trailers.trailers == field_list{{"x-sum", "1"}});
  CHECK(both.front.get("/").header("content-length") == "4");
  CHECK(both.front.call({"HEAD", "/", {{"TE", "trailers"}}}).header("content-length") == "4");
}

// gRPC tells a call that failed at once by that.
TEST_CASE("an answer that ends with its head still does after the proxy") {
  const chain both(protocol::http2, protocol::http2, [] { return response(200).with_header("grpc-status", "12"); });
  h2_wire client = both.front.connect_http2();
  const std::int32_t id = client.open(request_fields("POST", "/"), GENERATE(false, true));
  CHECK(client.read_answer(id).header("grpc-status") == "12");
  CHECK(client[id].ended_with_head);
}

TEST_CASE("requests share a connection to the upstream, and a reset cancels only its own there") {
  journal events;
  router app;
  app.get("/wait", [&events]() -> xfuture<response> {
    co_await wait_for_cancel(events);
    co_return response();
  });
  app.get("/peer", [](request req) { return text(req.peer().text()); });
  const chain both(protocol::http2, each_http2(), app);
  h2_wire client = both.front.connect_http2();
  const std::string connection = client.read_answer(client.get("/peer")).summary();
  const std::int32_t first = client.get("/wait");
  client.get("/wait");
  CHECK(events.take() + events.take() == "waitingwaiting");
  client.reset(first);
  CHECK(events.take() == "cancelled");
  CHECK(client.read_answer(client.get("/peer")).summary() == connection);
  CHECK(events.empty());
}

TEST_CASE("a WebSocket opens through the proxy, whichever version each side speaks") {
  const chain both(protocol::http2, each_http2(), testbed::routes());
  const std::string masked_hi("\x81\x82\0\0\0\0hi", 8);

  h2_wire client = both.front.connect_http2();
  const field_list asked{{":protocol", "websocket"}, {"sec-websocket-version", "13"}};
  const std::int32_t id = client.open(request_fields("CONNECT", "/ws", asked), false);
  answer agreed = client.read_head(id);
  CHECK(agreed.status == 200);
  CHECK(agreed.header("sec-websocket-accept") == "(none)");
  client.write(id, masked_hi);
  CHECK(client.read_piece(id, agreed) == "\x81\x02hi");

  wire older = both.front.connect();
  older.send(request_text("GET /ws",
                          "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                          "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"));
  CHECK(older.read_head().header("sec-websocket-accept") == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
  older.send(masked_hi);
  CHECK(older.receive() == "\x81\x02hi");
}

TEST_CASE("a request that would mean something else in HTTP/1 never reaches an upstream whole") {
  scripted_upstream upstream;
  const site front(protocol::http2, proxy({.upstreams = {upstream.url()}}));
  for (const field_list& bad : {field_list{{"x", "a\r\nb: c"}}, field_list{{"transfer-encoding", "chunked"}},
                                field_list{{"connection", "x"}}, field_list{{"content-length", "3"}}}) {
    h2_wire client = front.connect_http2();
    CHECK(client.await_reset(client.open(request_fields("POST", "/", bad), true)) == "PROTOCOL_ERROR");
  }
  // The excess comes only when the proxy has had all that was announced.
  const auto overrun = [&](const std::string& announced) {
    h2_wire client = front.connect_http2();
    const field_list length{{"content-length", std::to_string(announced.size())}};
    const std::int32_t id = client.open(request_fields("POST", "/", length), false);
    if (!announced.empty()) {
      client.write(id, announced);
      upstream.accept();
    }
    client.ping();
    front.catch_up();
    client.write(id, "more", true);
    return client.await_reset(id);
  };
  CHECK(overrun("") == "PROTOCOL_ERROR");
  CHECK_FALSE(upstream.has_caller());
  CHECK(overrun("abc") == "PROTOCOL_ERROR");
  CHECK_THROWS_AS(upstream.read(3), exception);

  h2_wire client = front.connect_http2();
  const std::int32_t empty = client.open(request_fields("POST", "/", {{"content-length", "0"}}), false);
  client.ping();
  client.finish(empty);
  upstream.accept();
  upstream.answer_with("ok");
  CHECK(client.read_answer(empty).summary() == "200 ok");
}

}  // namespace
}  // namespace xf::http::test
