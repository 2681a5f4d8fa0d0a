// The server's limits, its listeners and threads, and its end.
#include <sys/socket.h>

#include <atomic>
#include <set>

#include <xfuture/http/json.hpp>

#include "net/internal/native_address.hpp"
#include "tests/http/site.hpp"
#include "tests/testbed/routes.hpp"

namespace xf::http::test {
namespace {

const server_options any_port{.listen = "127.0.0.1:0"};

xfuture<response> count_whole(request req) { co_return text(std::to_string((co_await req.body().read_all()).size())); }

xfuture<response> count_pieces(request req) {
  std::size_t size = 0;
  while (const std::optional<bytes> next = co_await req.body().read()) size += next->size();
  co_return text(std::to_string(size));
}

xfuture<response> parse_json(request req) { co_return json(co_await read_json(req)); }

bool refuses_connections(const net::address& where) {
  try {
    const wire client(where);
    return false;
  } catch (const std::runtime_error&) {
    return true;
  }
}

TEST_CASE("a head and a target may be as large as their limits, and no larger") {
  const bool by_default = GENERATE(true, false);
  const std::size_t head = by_default ? 32768 : 300'000;
  const std::size_t target = by_default ? 8192 : 20;
  const site server(
      each_http1(), [] { return response(); },
      by_default ? server_options() : server_options{.max_head = head, .max_target = target});
  const auto status_with_head = [&](std::size_t size) {
    const std::size_t padding = size - request_text("GET /", "X: \r\n").size();
    return server.connect().ask(request_text("GET /", "X: " + std::string(padding, 'x') + "\r\n")).status;
  };
  CHECK(status_with_head(head) == 200);
  CHECK(status_with_head(head + 1) == 431);
  CHECK(server.get(std::string(target, '/')).status == 200);
  CHECK(server.get(std::string(target + 1, '/')).status == 414);
}

TEST_CASE("a body may be as large as the limit of its server or its route, and no larger") {
  router app;
  app.post("/whole", count_whole).post("/pieces", count_pieces);
  app.post("/whole/less", count_whole, {.max_buffered_body = 10});
  app.post("/whole/more", count_whole, {.max_buffered_body = 300'000, .max_body = 400'000});
  app.post("/pieces/less", count_pieces, {.max_body = 10});
  app.post("/pieces/more", count_pieces, {.max_body = 300'000});
  const site server(each_protocol(), app, {.max_buffered_body = 100, .max_body = 1000});

  for (const auto& [target, limit] : std::vector<std::pair<std::string, std::size_t>>{{"/whole", 100},
                                                                                      {"/whole/less", 10},
                                                                                      {"/whole/more", 300'000},
                                                                                      {"/pieces", 1000},
                                                                                      {"/pieces/less", 10},
                                                                                      {"/pieces/more", 300'000}}) {
    CAPTURE(target);
    const std::string refusal = "413 the body is larger than " + std::to_string(limit) + " bytes\n";
    for (const auto post : {&site::post, &site::post_streamed}) {
      CHECK((server.*post)(target, std::string(limit, 'x')).summary() == "200 " + std::to_string(limit));
      CHECK((server.*post)(target, std::string(limit + 1, 'x')).summary() == refusal);
    }
    exchange never_sent = server.start({"POST", target, {{"Expect", "100-continue"}}, limit + 1});
    CHECK(never_sent.result().summary() == refusal);
  }
}

TEST_CASE("by default only a buffered body has a size limit") {
  constexpr std::size_t limit = std::size_t{8} << 20;
  const site server(protocol::http1, router().post("/whole", count_whole).post("/pieces", count_pieces));
  CHECK(server.post("/whole", std::string(limit, 'x')).status == 200);
  CHECK(server.post_streamed("/whole", std::string(limit + 1, 'x')).status == 413);
  CHECK(server.post("/pieces", std::string(2 * limit, 'x')).summary() == "200 " + std::to_string(2 * limit));
}

TEST_CASE("an echo that passes the size limit is refused, or else broken off") {
  const site server(each_protocol(), testbed::routes(), {.max_body = 4});
  CHECK(server.start({.method = "POST", .size = 5}).result().status == 413);
  exchange echo = server.start({.method = "POST", .size = std::nullopt});
  echo.write("abcd");
  CHECK(echo.read() == "abcd");
  echo.write("e");
  echo.finish();
  CHECK(echo.result().summary() == "200  (broken)");
}

TEST_CASE("JSON has the limits of its server or its route") {
  const site server(each_protocol(), router().post("/", parse_json).post("/deep", parse_json, {.max_json_depth = 3}),
                    {.max_buffered_body = 10, .max_json_depth = 2});
  CHECK(server.post("/", "[[1]]").summary() == "200 [[1]]");
  CHECK(server.post("/", "[[[1]]]").summary() == "400 the JSON is nested more than 2 deep\n");
  CHECK(server.post_streamed("/deep", "[[[1]]]").status == 200);
  CHECK(server.post("/deep", "[[[[1]]]]").status == 400);
  CHECK(server.post("/", "[1,2,3,4,5]").status == 413);
}

TEST_CASE("a connection past the limit is turned away, until another has closed") {
  const site server(protocol::http1, testbed::routes(), {.max_connections = 2}, GENERATE(1, 2));
  wire first = server.connect();
  wire second = server.connect();
  CHECK(first.ask(hello_request).summary() == hello);
  CHECK(second.ask(hello_request).summary() == hello);
  CHECK(server.connect().read_answer().status == 503);
  first.close();
  const clock::time_point deadline = clock::after(patience);
  while (server.get("/plaintext").status != 200) REQUIRE(clock::now() < deadline);
}

TEST_CASE("a shutdown runs its hook, stops accepting, closes idle connections, and lets requests finish") {
  journal events;
  const auto [release, released] = make_promise<void>();
  router app = testbed::routes();
  app.get("/slow", [&events, until = released]() -> xfuture<response> {
    events.put("slow");
    co_await until;
    co_return text("finished");
  });
  app.get("/feed", [](request req) {
    return response(200, body::from_writer([notice = req.draining()](body_writer out) -> xfuture<void> {
                      const auto never = make_promise<void>();
                      co_await xf::wait(never.future, clock::never, notice);
                      co_await out.write("goodbye");
                    }));
  });
  journal permission;
  const auto hook = [&] {
    events.put("hook");
    permission.take();
  };
  const site server(each_http1(), app, {.on_shutdown = hook}, GENERATE(1, 2));
  const net::address where = server.server->local();

  wire idle = server.connect();
  CHECK(idle.ask(hello_request).summary() == hello);
  wire slow = server.connect();
  slow.send(request_text("GET /slow") + hello_request);
  CHECK(events.take() == "slow");
  exchange feed = server.start({.target = "/feed"});
  feed.head();
  wire midway = server.connect();
  CHECK(midway.ask(hello_request + "GET /plaintext HT").summary() == hello);

  const xfuture<void> ended = server.server->shutdown(1h);
  CHECK(events.take() == "hook");
  CHECK_FALSE(refuses_connections(where));
  CHECK_FALSE(idle.has_news());
  CHECK_FALSE(feed.has_news());
  permission.put("go on");

  CHECK(idle.ends_cleanly());
  CHECK(refuses_connections(where));
  CHECK(feed.result().summary() == "200 goodbye");
  feed.leave();
  CHECK(midway.ask("TP/1.1\r\nHost: a\r\n\r\n").header("connection") == "close");
  midway.close();

  server.catch_up();
  CHECK_FALSE(ended.done());
  release.resolve();
  const answer last = slow.read_answer();
  CHECK(last.summary() == "200 finished");
  CHECK(last.header("connection") == "close");
  CHECK(slow.ends_cleanly());
  slow.close();
  CHECK(ending_of(ended) == future_state::resolved);
  CHECK(ending_of(server.server->ended()) == future_state::resolved);
}

TEST_CASE("requests are still served during the shutdown's delay, even if its hook throws") {
  site server(each_protocol(), testbed::routes(),
              {.on_shutdown = [] { throw std::runtime_error("bad hook"); }, .shutdown_delay = 1h});
  const xfuture<void> ended = server.server->shutdown();
  CHECK(contains(server.log.take(), "bad hook"));
  CHECK(server.get("/plaintext").summary() == hello);
  ended.cancel();
  CHECK(ending_of(ended) == future_state::resolved);
}

TEST_CASE("what is left at the end is cancelled, and joined") {
  journal events;
  const auto [release, released] = make_promise<void>();
  const auto stubborn = [&events, until = released]() -> xfuture<response> {
    co_await settle(wait_for_cancel(events));
    co_await shield(until);
    events.put("cleaned up");
    co_return response();
  };
  site server(each_protocol(), stubborn, {.shutdown_timeout = 1ms}, GENERATE(1, 2));
  exchange first = server.start({});
  exchange second = server.start({});
  CHECK(events.take() + events.take() == "waitingwaiting");
  const xfuture<void> ended = server.server->ended();
  std::jthread stopper;

  SECTION("at the deadline") { static_cast<void>(server.server->shutdown()); }
  SECTION("when the shutdown is cancelled") { server.server->shutdown(1h).cancel(); }
  SECTION("when the server is destroyed") { server.server.reset(); }
  SECTION("when its loops stop") {
    stopper = std::jthread([&] { server.workers.stop(); });
  }
  CHECK(events.take() + events.take() == "cancelledcancelled");
  CHECK_FALSE(first.result().whole);
  CHECK_FALSE(second.result().whole);
  CHECK_FALSE(ended.done());
  release.resolve();
  CHECK(ending_of(ended) == future_state::resolved);
  CHECK_FALSE(events.empty());
  CHECK(events.take() + events.take() == "cleaned upcleaned up");
}

TEST_CASE("a server that has ended holds neither its handler nor its port, even if a handshake never came") {
  const runtime workers(2);
  auto captured = std::make_shared<int>();
  const std::weak_ptr<int> watched = captured;
  const server first(workers, [kept = std::move(captured)] { return response(); },
                     {.listen = "127.0.0.1:0", .tls = certificate(), .handshake_timeout = 1h});
  const wire silent(first.local());
  CHECK(wire(first.local(), wire::security::tls).ask(hello_request).status == 200);
  REQUIRE(first.shutdown(100ms).wait_for(patience) == wait_status::ok);
  CHECK(watched.expired());
  const server second(workers, testbed::routes(), {.listen = first.local().text()});
  CHECK(wire(first.local()).ask(hello_request).summary() == hello);
}

TEST_CASE("connections are spread over the threads, and a factory makes a handler on each") {
  const runtime workers(3);
  int made = 0;
  const auto factory = [&made] {
    return handler([number = ++made, home = std::this_thread::get_id()] {
      return text(home == std::this_thread::get_id() ? std::to_string(number) : "elsewhere");
    });
  };
  const server spread(workers, factory, any_port);
  std::vector<wire> clients;
  std::multiset<std::string> served_by;
  for (int count = 0; count < 6; ++count)
    served_by.insert(clients.emplace_back(spread.local()).ask(hello_request).body);
  CHECK(served_by == std::multiset<std::string>{"1", "1", "2", "2", "3", "3"});
  spread.shutdown(0s).get();
}

TEST_CASE("a factory that throws ends the server with its error") {
  const runtime workers(2);
  const auto factory = [calls = 0]() mutable -> handler {
    if (++calls == 2) throw exception(broken("no database"));
    return router();
  };
  const server failing(workers, factory, any_port);
  CHECK(message_of(failing.ended()) == "no database");
  CHECK(refuses_connections(failing.local()));
}

TEST_CASE("a server on this thread's loop serves while that loop is driven") {
  const loop own;
  const server embedded([](request req) { return text(std::to_string(req.peer().port())); }, any_port);
  wire client(embedded.local());
  client.send(hello_request);
  while (!client.has_news()) sleep(1ms).get();
  CHECK(client.read_answer().body == std::to_string(client.local_port()));
  embedded.shutdown().get();
  CHECK(client.ends_cleanly());
}

TEST_CASE("a server has any number of listeners") {
  net::detail::native_address any(net::address::parse("127.0.0.1:0"));
  const int adopted = ::socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE((::bind(adopted, any.data(), any.size()) == 0 && ::listen(adopted, 8) == 0));
  const std::string unix_address = "unix:@xfuture-http-test-" + std::to_string(::getpid());

  const runtime workers(2);
  const server many(workers, [](request req) { return text(req.tls() ? "secure" : "plain"); },
                    {.listen = "127.0.0.1:0",
                     .listeners = {{"127.0.0.1:0", certificate()}, {unix_address}, {.descriptor = adopted}}});
  for (const std::size_t index : {0, 2, 3}) CHECK(wire(many.local(index)).ask(hello_request).body == "plain");
  CHECK(wire(many.local(1), wire::security::tls).ask(hello_request).body == "secure");
  CHECK(many.urls().at(1) == "https://127.0.0.1:" + std::to_string(many.port(1)));
  CHECK(thrown_kind([&] { many.local(4); }) == "range");
  many.shutdown().get();
  for (const std::size_t index : {0, 1, 2, 3}) CHECK(refuses_connections(many.local(index)));
}

TEST_CASE("a server that cannot start says why") {
  const runtime workers(1);
  const server first(workers, router(), any_port);
  const auto complaint = [&](server_options options) -> std::string {
    if (options.listen.empty() && options.listeners.empty()) options.listen = any_port.listen;
    try {
      const server refused(workers, router(), options);
      return "none";
    } catch (const exception& thrown) {
      return thrown.what();
    }
  };
  CHECK(contains(complaint({.listen = first.local().text()}), first.local().text() + ": Address already in use"));
  CHECK(contains(complaint({.listen = "127.0.0.1"}), "port"));
  CHECK(contains(complaint({.threads = 2}), "xf::runtime"));
  CHECK(contains(complaint({.max_head = 0}), "max_head is not positive"));
  CHECK(contains(complaint({.idle_timeout = -1s}), "idle_timeout is not positive"));
  CHECK(contains(complaint({.tls = certificate(), .listeners = {{"127.0.0.1:0"}}}), "tls is only for listen"));
  CHECK(thrown_kind([] { const server loopless(router(), any_port); }) == "state");
}

}  // namespace
}  // namespace xf::http::test
