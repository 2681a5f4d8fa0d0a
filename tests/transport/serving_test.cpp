// HTTP, TLS and WebSocket on a stream or a listener of the user's.
#include <xfuture/http.hpp>
#include <xfuture/tls.hpp>
#include <xfuture/websocket.hpp>

#include "tests/transport/fixtures.hpp"

namespace xf::net::test {
namespace {

http::router telling_app() {
  http::router app;
  app.get("/", [](const http::request& asked) {
    return http::text(asked.peer().text() + ' ' + std::string(asked.version()) + (asked.tls() ? " tls" : ""));
  });
  app.get("/socket", [](http::request asked) {
    return websocket::accept(asked, [](websocket::socket peer) -> xfuture<void> {
      while (auto message = co_await peer.receive()) co_await peer.send_text(peer.peer().text());
    });
  });
  return app;
}

std::string text_at(const http::client& client, const std::string& url) { return value(client.get(url)).text(); }

TEST_CASE("serve_connection speaks each protocol on a user's stream, and ends when the connection has") {
  const bool secure = GENERATE(false, true);
  const bool http2 = GENERATE(false, true);
  const test_loop own;
  http::server_options options;
  http::client_options how{.proxy = ""};
  how.http2 = http2 ? http::http2_mode::prior_knowledge : http::http2_mode::off;
  if (secure) {
    options.tls = tls::server_context::self_signed();
    how.tls.emplace(tls::client_options{.ca_pem = options.tls->certificate_pem()});
  }
  std::vector<xfuture<void>> served;
  how.dial = [&](std::string_view /*where*/, const dial_options& /*options*/) {
    auto [near, far] = make_pipe();
    served.push_back(
        http::serve_connection(wrapped(far, {}, address::parse("192.0.2.7:4000")), telling_app(), options));
    return resolved(wrapped(near));
  };
  {
    const http::client client(how);
    const std::string place = std::string(secure ? "s" : "") + "://localhost/";
    CHECK(text_at(client, "http" + place) ==
          std::string("192.0.2.7:4000 ") + (http2 ? "HTTP/2" : "HTTP/1.1") + (secure ? " tls" : ""));
    const websocket::socket peer = value(websocket::connect("ws" + place + "socket", {.client = client}));
    value(peer.send_text("who am I?"));
    CHECK(value(peer.receive())->data().text() == "192.0.2.7:4000");
    CHECK(stays_pending(served.back()));
    value(peer.close());
  }
  const clock::time_point left = clock::now();
  for (const auto& each : served) value(each);
  CHECK(clock::now() - left < 5s);
}

TEST_CASE("cancelling serve_connection reaches the handler and the transport, and waits for both") {
  const test_loop own;
  const auto gate = make_promise<http::response>();
  http::router app;
  app.get("/", [&] { return gate.future; });
  auto [near, far] = make_pipe();
  const auto served = http::serve_connection(wrapped(std::move(far)), app);
  value(near.send("GET / HTTP/1.1\r\nHost: a\r\n\r\n"));
  CHECK(stays_pending(served));
  served.cancel();
  CHECK(fault(near.receive()) == "io");
  CHECK(gate.promise.token().requested());
  CHECK(stays_pending(served));
  gate.promise.cancel();
  CHECK(outcome(served) == cancelled);
}

TEST_CASE("serve_connection refuses bad arguments, and takes a bad client in its stride") {
  const test_loop own;
  CHECK(fault(http::serve_connection({}, telling_app())) == "argument");
  CHECK(fault(http::serve_connection(make_pipe().first, telling_app(), {.max_head = 0})) == "argument");
  const auto [near, far] = make_pipe();
  const auto served = http::serve_connection(far, telling_app());
  value(near.send("nonsense\r\n\r\n"));
  CHECK(value(receive_all(near)).data.starts_with("HTTP/1.1 400"));
  value(near.close());
  value(served);
}

TEST_CASE("a server takes a user's listener on any of its loops, and closes it") {
  const runtime workers(2);
  const loop own;
  const auto listen_on = [&](std::size_t index) {
    return value(workers.at(index).spawn([] {
      const net::listener plain = listen("127.0.0.1:0");
      const auto accept = [plain]() -> xfuture<stream> {
        co_return wrapped(co_await plain.accept(), {}, address::parse("192.0.2.7:4000"));
      };
      return make_listener(accept, plain.local());
    }));
  };
  const std::array doors = {listen_on(0), listen_on(1)};
  const http::server server(workers, telling_app(), {.listeners = {{.listener = doors[0]}, {.listener = doors[1]}}});
  const http::client client({.proxy = ""});
  for (const std::string& url : server.urls()) CHECK(text_at(client, url) == "192.0.2.7:4000 HTTP/1.1");
  value(server.shutdown());
  for (const net::listener& each : doors) CHECK(outcome(each.accept()) == closed);

  const http::server_options on_this_loop{.listeners = {{.listener = listen("127.0.0.1:0")}}};
  CHECK(thrown_kind([&] { http::server(workers, telling_app(), on_this_loop); }) == "argument");
}

TEST_CASE("a server on a TLS listener speaks what the handshake agreed") {
  const loop own;
  const tls::server_context security = tls::server_context::self_signed({}, {.alpn = {"h2"}});
  const http::server server(telling_app(), {.listeners = {{.listener = tls::listen("127.0.0.1:0", security)}}});
  http::client_options how{.proxy = ""};
  how.tls.emplace(tls::client_options{.ca_pem = security.certificate_pem()});
  CHECK_THAT(text_at(http::client(how), server.urls()[0]), Catch::Matchers::EndsWith(" HTTP/2 tls"));
}

TEST_CASE("a server has ended only when its listener's function has") {
  const test_loop own;
  const auto gate = make_promise<stream>();
  const http::server server(telling_app(), {.listeners = {{.listener = make_listener([&] { return gate.future; })}}});
  run_queued();
  const auto ended = server.shutdown(1s);
  value(sleep(2s));
  CHECK(gate.promise.token().requested());
  CHECK_FALSE(ended.done());
  gate.promise.cancel();
  value(ended);
}

}  // namespace
}  // namespace xf::net::test
