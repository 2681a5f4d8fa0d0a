// accept and connect, through the HTTP server and client.
#include <xfuture/http/test_client.hpp>

#include "http/internal/access.hpp"
#include "tests/websocket/frames.hpp"
#include "websocket/src/handshake/negotiation.hpp"

namespace xf::websocket::test {
namespace {

using changes = std::vector<http::field>;

xfuture<void> echo_back(socket peer) {
  while (auto next = co_await peer.receive()) co_await peer.send(std::move(*next));
}

http::handler endpoint(const accept_options& options = {}, xfuture<void> (*serve)(socket) = echo_back) {
  return [=](const http::request& req) { return accept(req, serve, options); };
}

// The handshake of RFC 6455's example, as Firefox words it. An empty value removes a field.
http::request handshake(const changes& changed = {}, std::string_view method = "GET") {
  http::headers fields{{"Host", "example.test:8080"},
                       {"Connection", "keep-alive, Upgrade"},
                       {"Upgrade", "WebSocket"},
                       {"Sec-WebSocket-Version", "13"},
                       {"Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ=="}};
  for (const auto [name, value] : changed)
    value.empty() ? static_cast<void>(fields.erase(name)) : fields.set(name, value);
  return {method, "/", std::move(fields)};
}

std::string field_of(const http::response& answer, std::string_view name) {
  return std::string(answer.header(name).value_or("(none)"));
}

TEST_CASE("a handshake is accepted or refused with the right status") {
  const http::response good = accept(handshake(), echo_back);
  CHECK(good.status() == 101);
  CHECK(field_of(good, "Sec-WebSocket-Accept") == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
  CHECK(accept(handshake({}, "POST"), echo_back).status() == 400);
  CHECK(field_of(accept(handshake({{"Sec-WebSocket-Version", "8"}}), echo_back), "Sec-WebSocket-Version") == "13");

  for (const auto& [changed, status] :
       std::vector<std::pair<changes, int>>{{{{"Upgrade", ""}}, 426},
                                            {{{"Upgrade", "h2c"}}, 426},
                                            {{{"Connection", "keep-alive"}}, 426},
                                            {{{"Sec-WebSocket-Version", ""}}, 426},
                                            {{{"Sec-WebSocket-Key", ""}}, 400},
                                            {{{"Sec-WebSocket-Key", "c2hvcnQ="}}, 400},
                                            {{{"Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25j*Q=="}}, 400},
                                            {{{"Origin", "http://Example.test:8080"}}, 101},
                                            {{{"Origin", "https://example.test"}, {"Host", "example.test:443"}}, 101},
                                            {{{"Origin", "https://friend.test"}}, 101},
                                            {{{"Origin", "http://friend.test"}}, 403},
                                            {{{"Origin", "https://friend.test.evil.test"}}, 403},
                                            {{{"Origin", "http://example.test"}}, 403},
                                            {{{"Origin", "http://evil.example.test:8080"}}, 403},
                                            {{{"Origin", "null"}}, 403}}) {
    CAPTURE(changed.front().name, changed.front().value);
    CHECK(accept(handshake(changed), echo_back, {.origins = {"https://friend.test"}}).status() == status);
  }
  CHECK(accept(handshake({{"Origin", "https://friend.test"}}), echo_back).status() == 403);
  CHECK(accept(handshake({{"Origin", "null"}}), echo_back, {.origins = {"*"}}).status() == 101);
}

TEST_CASE("an extended CONNECT finds a GET route, and is accepted with a 200 and no key") {
  http::router app;
  app.get("/", endpoint());
  http::request asked("CONNECT", "/", {{"Sec-WebSocket-Version", "13"}});
  http::detail::access::data_of(asked).protocol.append("websocket");
  http::response answer = app(std::move(asked)).get();
  CHECK(answer.status() == 200);
  CHECK(answer.headers().empty());
  CHECK((http::detail::access::tunnel_of(answer) != nullptr));
}

TEST_CASE("bad options are refused by name") {
  for (const accept_options& options : std::vector<accept_options>{{.subprotocols = {"a b"}},
                                                                   {.origins = {"example.test"}},
                                                                   {.origins = {"https://example.test/"}},
                                                                   {.max_message = 0},
                                                                   {.max_message = (std::size_t{1} << 30) + 1},
                                                                   {.ping_interval = -1s},
                                                                   {.ping_timeout = 0s},
                                                                   {.close_timeout = 0s}}) {
    CHECK(thrown_kind([&] { accept(handshake(), echo_back, options); }) == "argument");
  }
  CHECK(thrown_kind([] { accept(handshake(), {}); }) == "argument");
  CHECK(accept(handshake(), echo_back, {.max_message = std::size_t{1} << 30}).status() == 101);

  const http::test_client client(endpoint());
  CHECK(message_of(connect("http://user:secret@a/b?key=secret")) ==
        "open a WebSocket to http://a/b: the URL does not start with ws:// or wss://");
  CHECK(error_kind_of(connect("/", {.tls = tls::client_context(), .client = client})) == "argument");
  CHECK(error_kind_of(connect("/", {.headers = {{"Sec-WebSocket-Protocol", "a"}}, .client = client})) == "argument");
}

TEST_CASE("the error of a connect shows no password, however the URL is written") {
  const auto shown = [](std::string_view url) { return std::string(connect(url).result().error().operation()); };
  CHECK(shown("ann:secret@a/b") == "open a WebSocket to a/b");
  for (const char* url : {"x://ann:secret/1@a", "x://ann:secret#1@a", "x://ann:secret?1@a", "x://a:80/?k=b@secret"}) {
    CHECK(shown(url) == "open a WebSocket to x://***");
  }
  CHECK(shown("x://a/@ann?key=secret") == "open a WebSocket to x://a/@ann");
}

TEST_CASE("the server takes the first valid offer of compression") {
  const std::string name = "permessage-deflate";
  const std::string forgetful = name + "; server_no_context_takeover; client_no_context_takeover";
  const auto answer_to = [](const std::string& offer, compression wanted) {
    return field_of(accept(handshake({{"Sec-WebSocket-Extensions", offer}}), echo_back, {.compression = wanted}),
                    "Sec-WebSocket-Extensions");
  };
  CHECK(answer_to(name, compression::off) == "(none)");
  CHECK(answer_to(name + "; client_max_window_bits", compression::per_message) == forgetful);
  for (const auto& [offer, expected] : std::vector<std::pair<std::string, std::string>>{
           {name, name},
           {forgetful, forgetful},
           {"x-other; a=1, " + name + " ; server_max_window_bits = \"10\"", name + "; server_max_window_bits=10"},
           {name + "; unknown, " + name + "; client_max_window_bits=8", name},
           {name + "; server_max_window_bits", "(none)"},
           {name + "; server_max_window_bits=", "(none)"},
           {name + "; server_max_window_bits=16", "(none)"},
           {name + "; client_max_window_bits=09", "(none)"},
           {name + "; server_no_context_takeover=1", "(none)"},
           {forgetful + "; client_no_context_takeover", "(none)"}}) {
    CHECK(answer_to(offer, compression::with_context) == expected);
  }
}

TEST_CASE("both ends agree on a subprotocol and on compression, and echo, over either version and over TLS") {
  const auto wanted = GENERATE(compression::off, compression::per_message, compression::with_context);
  const auto allowed = GENERATE(compression::per_message, compression::with_context);
  http::test_client_options setting;
  setting.client.http2 = GENERATE(http::http2_mode::negotiated, http::http2_mode::prior_knowledge);
  const bool is_extended_connect = setting.client.http2 == http::http2_mode::prior_knowledge;
  if (wanted == allowed) setting.server.tls = tls::server_context::self_signed();
  http::router app;
  app.use([=](http::request req, http::next next) {
    CHECK(req.method() == (is_extended_connect ? "CONNECT" : "GET"));
    return req.header("authorization") == "yes" ? next(std::move(req)) : resolved(http::response(401));
  });
  app.get("/", endpoint({.subprotocols = {"c", "b", "a"}, .compression = allowed}));
  const http::test_client client(app, setting);

  const error refusal = connect("/", {.client = client}).result().error();
  CHECK(refusal_status(refusal) == 401);
  CHECK(refusal.kind() == error_kind::permission);
  const socket peer = connect("/", {.headers = {{"Authorization", "yes"}},
                                    .subprotocols = {"a", "b"},
                                    .client = client,
                                    .timeout = 1s,
                                    .compression = wanted})
                          .get();
  CHECK(peer.subprotocol() == "b");
  CHECK(peer.compresses() == (wanted != compression::off));
  sleep(10min).get();
  for (const message& sent : {message::text(std::string(300'000, 'a')), message::binary(""), message::text("é")}) {
    peer.send(sent).get();
    CHECK((peer.receive().get() == sent));
  }
  peer.close().get();
}

TEST_CASE("the way in which a handler ends decides the code, and on_finished hears of it") {
  const captured_log log;
  strings reports;
  const auto app = [&](const http::request& req) {
    http::response answer = accept(req, [how = std::string(req.path())](socket peer) -> xfuture<void> {
      if (how == "/throw") throw std::runtime_error("secret");
      while (how == "/talk") {
        co_await peer.send_text("more");
        co_await sleep(1s);
      }
    });
    answer.on_finished(
        [&](const http::send_report& report) { reports.emplace_back(report.failure ? "failed" : "fine"); });
    return answer;
  };
  const http::test_client client(app);
  for (const auto& [path, code] : {std::pair("/return", 1000), std::pair("/throw", 1011)}) {
    const socket peer = connect(path, {.client = client}).get();
    CHECK(peer.closed().get() == close_status{code, ""});
    peer.close().get();
  }
  connect("/talk", {.client = client}).get().abort();
  sleep(5s).get();
  CHECK(reports == strings{"fine", "failed", "failed"});
  CHECK(log.lines == strings{"a WebSocket's handler failed: secret"});
}

TEST_CASE("a handler that its closed socket leaves waiting is cancelled, but not while it works or cleans up") {
  static constexpr auto read_all = [](socket peer, strings& steps, clock::duration work) -> xfuture<void> {
    while (const auto next = co_await peer.receive()) {
      co_await sleep(work);
      steps.push_back(next->data().text());
    }
  };
  static constexpr auto beside_a_writer = [](socket peer, strings& steps, clock::duration clean_up) {
    return with_group([peer, &steps, clean_up](task_group group) -> xfuture<void> {
      group.add(sleep(1h));
      co_await read_all(peer, steps, 0s);
      if (clean_up == 0s) co_return;
      co_await sleep(clean_up);
      steps.emplace_back("cleaned up");
    });
  };
  using script = xfuture<void> (*)(socket, strings&);
  const auto [serve, expected] = GENERATE(table<script, strings>({
      {[](socket, strings&) { return sleep(1h); }, {"cancelled"}},
      {[](socket peer, strings&) -> xfuture<void> {
         co_await peer.receive();
         for (;;) co_await sleep(1s);
       },
       {"cancelled"}},
      {[](socket peer, strings& steps) -> xfuture<void> { co_await gather(read_all(peer, steps, 0s), sleep(1h)); },
       {"a", "b", "c", "cancelled"}},
      {[](socket peer, strings& steps) { return beside_a_writer(peer, steps, 0s); }, {"a", "b", "c", "cancelled"}},
      {[](socket peer, strings& steps) { return beside_a_writer(peer, steps, 100s); },
       {"a", "b", "c", "cleaned up", "cancelled"}},
      {[](socket peer, strings& steps) -> xfuture<void> {
         co_await read_all(peer, steps, 25s);
         co_await sleep(5min);
       },
       {"a", "b", "c", "ended"}},
      {[](socket peer, strings&) -> xfuture<void> {
         const xfuture<void> other = sleep(1h);
         co_await any(peer.closed(), other);
         co_await sleep(5min);
       },
       {"ended"}},
      {[](socket peer, strings&) -> xfuture<void> {
         co_await settle(peer.close());
         co_await sleep(5min);
       },
       {"ended"}},
  }));
  const captured_log log;
  strings steps;
  const http::test_client client([&, run = serve](const http::request& req) {
    return accept(req, [&, run](socket peer) -> xfuture<void> {
      const result<void> outcome = co_await settle(run(peer, steps));
      steps.emplace_back(outcome ? "ended" : to_string(outcome.state()));
    });
  });
  const socket peer = connect("/", {.client = client}).get();
  for (const char* text : {"a", "b", "c"}) static_cast<void>(peer.send_text(text).result());
  peer.close().get();
  sleep(expected.back() == "ended" || std::ranges::count(expected, "cleaned up") != 0 ? 10min : 35s).get();
  CHECK(steps == expected);
  CHECK(log.lines.empty());
}

// A client whose one connection goes to the test.
struct scripted_server {
  xfuture<socket> start(connect_options options = {}) {
    options.client = http::client({.proxy = "", .dial = [this](std::string_view, const net::dial_options&) {
                                     auto [near, far] = net::make_pipe();
                                     line = far;
                                     return resolved(near);
                                   }});
    xfuture<socket> opening = connect("ws://localhost/", options);
    run_queued();
    const std::string head = line.receive_until("\r\n\r\n").get()->text();
    proof = http::detail::websocket_proof(head.substr(head.find("Sec-WebSocket-Key: ") + 19, 24));
    return opening;
  }

  std::string switching(std::string_view more = {}) const {
    return "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: upgrade\r\nSec-WebSocket-Accept: " + proof + "\r\n" +
           std::string(more) + "\r\n";
  }

  test_loop loop;
  net::stream line;
  std::string proof;
};

TEST_CASE("a client gets the frame that came with the server's handshake") {
  scripted_server server;
  const xfuture<socket> opening = server.start();
  server.line.send(server.switching() + frame(role::server, text_frame, "early")).get();
  CHECK(opening.get().receive().get()->view() == "early");
}

TEST_CASE("a client refuses an answer that does not match its handshake, and closes the connection") {
  scripted_server server;
  const xfuture<socket> opening = server.start({.subprotocols = {"a"}, .compression = compression::per_message});
  const auto [wrong, right, fault] = GENERATE(table<std::string, std::string, std::string>(
      {{"Accept: x", "Accept: ", "Sec-WebSocket-Accept is missing or wrong"},
       {"h2c", "websocket", "another protocol"},
       {"302 OK\r\nLocation: /b\r\nContent-Length: 9", "101 OK", "the server answered 302"},
       {"OK\r\nSec-WebSocket-Protocol: b", "OK", "a subprotocol that was not offered"},
       {"OK\r\nSec-WebSocket-Extensions: x-other", "OK", "an extension"},
       {"OK\r\nSec-WebSocket-Extensions: permessage-deflate; client_max_window_bits", "OK", "an extension"}}));
  std::string answer = server.switching();
  server.line.send(answer.replace(answer.find(right), right.size(), wrong)).get();
  CHECK_THAT(message_of(opening), Catch::Matchers::Matches("open a WebSocket to ws://localhost/: .*" + fault + ".*"));
  CHECK(timeout(server.line.wait(net::stream_condition::ended), 1s).result().state() != pending);
  CHECK(server.loop.elapsed() < 1s);
}

TEST_CASE("connecting ends at its deadline, or when it is cancelled") {
  scripted_server server;
  const xfuture<socket> opening = server.start({.timeout = 90s});
  const bool cancels = GENERATE(false, true);
  if (cancels) opening.cancel();
  CHECK(error_kind_of(opening) == (cancels ? "cancelled" : "timeout"));
  CHECK((server.loop.elapsed() >= 90s) == !cancels);
  CHECK_FALSE(refusal_status(opening.result().error()));
}

TEST_CASE("a server gets the frame that came with the client's handshake") {
  const loop own;
  const http::server server(endpoint(), {.listen = "127.0.0.1:0"});
  const net::stream line = net::dial(server.local()).get();
  line.send(opening_request("/") + frame(role::client, text_frame, "early")).get();
  CHECK(line.receive_until("\r\n\r\n").get()->view().starts_with("HTTP/1.1 101 "));
  CHECK(line.receive_exactly(7).get()->text() == frame(role::server, text_frame, "early"));
}

TEST_CASE("a peer that never answers the close frame does not hold a shutdown past its deadline") {
  const loop own;
  const http::server server(endpoint({.close_timeout = 1h}), {.listen = "127.0.0.1:0"});
  const net::stream line = net::dial(server.local()).get();
  line.send(opening_request("/")).get();
  line.receive_until("\r\n\r\n").get();
  const xfuture<void> ended = server.shutdown(20ms);
  CHECK(ended.wait_for(25s) == wait_status::ok);
  line.abort();
  ended.wait();
}

TEST_CASE("a shutdown closes sockets with 1001, and at its deadline cancels the handlers that are left") {
  runtime workers(2);
  const event stubborn_ended;
  http::router app;
  app.get("/echo", endpoint());
  app.get("/stubborn", [&](const http::request& req) {
    return accept(req, [&](socket) { return forever().finally([&] { stubborn_ended.set(); }); });
  });
  const http::server server(workers, app, {.listen = "127.0.0.1:0"});
  const auto mode = GENERATE(http::http2_mode::off, http::http2_mode::prior_knowledge);
  const connect_options options{.client = http::client(workers, {.proxy = "", .http2 = mode})};
  const std::string base = "ws://" + server.local().text();
  const bool has_stubborn = GENERATE(false, true);
  const std::array peers = {connect(base + "/echo", options).get(),
                            connect(base + (has_stubborn ? "/stubborn" : "/echo"), options).get()};

  const xfuture<void> ended = server.shutdown(clock::never);
  for (const socket& peer : peers) {
    CHECK(peer.closed().get() == close_status{1001, "the server is shutting down"});
    peer.close().get();
  }
  if (has_stubborn) CHECK(ended.cancel());
  ended.wait();
  CHECK(stubborn_ended.is_set() == has_stubborn);
}

}  // namespace
}  // namespace xf::websocket::test
