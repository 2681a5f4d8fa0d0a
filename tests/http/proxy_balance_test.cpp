// How the reverse proxy chooses among upstreams, and when it tries another.
#include <unistd.h>

#include <array>

#include <xfuture/core/test_loop.hpp>
#include <xfuture/net/test_network.hpp>

#include "core/internal/loop_core.hpp"
#include "tests/http/scripted_upstream.hpp"

namespace xf::http::test {
namespace {

struct balanced {
  explicit balanced(proxy_options options = {}) : front(protocol::http1, over_all(std::move(options))) {}

  handler over_all(proxy_options options) const {
    options.upstreams = {a.url(), b.url(), c.url()};
    return proxy(options);
  }

  /// Sends a request, which must come to `expected`.
  void check_goes_to(scripted_upstream& expected, const question& asked = {}) const {
    exchange asking = front.start(asked);
    expected.accept();
    expected.answer_with("ok");
    CHECK(asking.result().summary() == "200 ok");
  }

  void check_logged_retry() { CHECK(contains(front.log.take(), "trying another upstream")); }

  scripted_upstream a;
  scripted_upstream b;
  scripted_upstream c;
  site front;
};

TEST_CASE("upstreams take turns, and one that has failed is skipped while the others share evenly") {
  balanced all({.failure_pause = 1h});
  for (scripted_upstream* next : {&all.a, &all.b, &all.c}) all.check_goes_to(*next);
  all.a.stop();
  all.check_goes_to(all.b, {"POST"});
  all.check_logged_retry();
  all.a.restart();
  for (scripted_upstream* next : {&all.c, &all.b, &all.c, &all.b}) all.check_goes_to(*next);

  // With nothing better, a paused one is asked after all.
  all.b.stop();
  all.c.stop();
  all.check_goes_to(all.a);
  all.check_logged_retry();
  all.check_logged_retry();
  all.a.stop();
  CHECK(all.front.get("/").status == 502);
  all.check_logged_retry();
  CHECK(contains(all.front.log.take(), "Connection refused"));
}

TEST_CASE("after its pause, one request finds out whether an upstream is back") {
  const captured_log log;
  test_loop own;
  const std::string name = "unix:@xfuture-balance-" + std::to_string(::getpid());
  const auto [gate, opened] = make_promise<void>();
  const server steady([] { return text("steady"); }, {.listen = name + "b"});
  const handler forward = proxy({.upstreams = {name + "a", name + "b"}, .failure_pause = 10s});
  const auto ask = [&] { return forward(request("GET", "/")); };
  const auto text_of = [](xfuture<response> asking) {
    const xf::detail::outside_work frozen;
    return std::move(asking).get().body().read_all().get().text();
  };
  CHECK(text_of(ask()) == "steady");

  const server back([held = opened] { return observe(held).then([] { return text("back"); }); },
                    {.listen = name + "a"});
  own.advance(9s);
  CHECK(text_of(ask()) == "steady");
  own.advance(1s);
  xfuture<response> probe = ask();
  for (int count = 0; count < 3; ++count) CHECK(text_of(ask()) == "steady");
  gate.resolve();
  CHECK(text_of(std::move(probe)) == "back");
  CHECK(text_of(ask()) == "back");
}

/// Two upstreams on virtual time, which answer with their names. Neither ever answers "/slow".
struct two_upstreams {
  handler named(const std::string& name) {
    return [this, name](request req) -> xfuture<response> {
      if (req.path() == "/slow" || name == hung) co_await sleep(24h);
      co_return text(name);
    };
  }
  /// The names of those who answered, with a dash for each 504.
  std::string ask(int times, std::string_view target = "/") const {
    std::string all;
    for (int count = 0; count < times; ++count) {
      response answer = forward(request("GET", target)).get();
      all += answer.status() == 504 ? "-" : answer.body().read_all().get().text();
    }
    return all;
  }

  captured_log log;
  test_loop own;
  net::test_network network;
  std::string hung;
  server a{named("a"), {.listen = "127.0.0.1:1"}};
  server b{named("b"), {.listen = "127.0.0.1:2"}};
  handler forward = proxy({.upstreams = {"http://127.0.0.1:1", "http://127.0.0.1:2"}});
};

TEST_CASE("one slow endpoint pauses no upstream") {
  two_upstreams both;
  CHECK(both.ask(1, "/slow") == "-");
  CHECK(both.ask(5) == "babab");
  CHECK(both.ask(10, "/slow") == "----------");
  CHECK(both.ask(4) == "abab");

  std::vector<xfuture<response>> slow;
  for (int count = 0; count < 10; ++count) {
    slow.push_back(both.forward(request("GET", "/slow")));
    CHECK(both.ask(1) == "b");
  }
  CHECK(both.ask(2) == "ab");
  for (const xfuture<response>& each : slow) CHECK(each.get().status() == 504);
  CHECK(both.ask(4) == "abab");
}

TEST_CASE("when the proxy runs out of memory, that is a 503 and pauses no upstream") {
  two_upstreams both;
  for (int count = 0; count < 8; ++count) {
    body starved = body::from_reader([] { return failed<std::optional<bytes>>(xf::error::out_of_memory()); });
    CHECK(both.forward(request("POST", "/", {}, std::move(starved))).get().status() == 503);
  }
  CHECK(both.ask(4) == "abab");
}

TEST_CASE("an upstream that answers nothing, while another does, is paused") {
  two_upstreams both;
  both.hung = "a";
  CHECK(both.ask(10) == "-b-b-bbbbb");
  both.hung = "";
  both.own.advance(10s);
  CHECK(both.ask(4) == "abab");
}

TEST_CASE("the upstream with the fewest requests gets the next, and a body counts until its end") {
  balanced all({.balance = balancing::fewest_in_flight});
  exchange unanswered = all.front.start({});
  all.a.accept();
  exchange streaming = all.front.start({});
  all.b.accept();
  all.b.send("HTTP/1.1 200 OK\r\n\r\n");
  streaming.head();
  for (int count = 0; count < 3; ++count) all.check_goes_to(all.c);
  all.b.hang_up();
  CHECK(streaming.result().whole);
  all.front.catch_up();
  all.check_goes_to(all.b);
}

TEST_CASE("a request that was never sent goes to the next upstream, with its streamed body") {
  balanced all;
  all.a.stop();
  all.b.stop();
  exchange asking = all.front.start({.method = "POST", .size = 4});
  all.c.accept();
  asking.write("body");
  all.c.answer_with(all.c.read(4));
  CHECK(asking.result().summary() == "200 body");
  all.check_logged_retry();
  all.check_logged_retry();
}

TEST_CASE("an idempotent request whose upstream hangs up is sent once more, with what it had streamed") {
  balanced all;
  const bool second_answers = GENERATE(true, false);
  exchange asking = all.front.start({.method = "PUT", .size = 8});
  all.a.accept();
  asking.write("half");
  all.a.read(4);
  all.a.peer.abort();
  CHECK(contains(all.b.accept(), "Content-Length: 8\r\n"));
  all.check_logged_retry();
  asking.write("more");
  CHECK(all.b.read(8) == "halfmore");
  second_answers ? all.b.answer_with("ok") : all.b.hang_up();
  CHECK(asking.result().status == (second_answers ? 200 : 502));
  if (!second_answers) all.front.log.take();
  CHECK_FALSE(all.c.has_caller());
}

TEST_CASE("nothing else is sent twice") {
  struct each_case {
    std::string method;
    std::size_t size;
    std::string reply;
    int status;
  };
  const std::array<each_case, 5> cases = {{{"POST", 0, "", 502},
                                           {"PUT", 300'000, "", 502},
                                           {"GET", 0, "nonsense\r\n\r\n", 502},
                                           {"GET", 0, "HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n", 503},
                                           {"GET", 0, "silence", 504}}};
  for (const each_case& each : cases) {
    CAPTURE(each.method, each.reply);
    const bool is_silent = each.reply == "silence";
    balanced all({.head_timeout = is_silent ? 10ms : 1h});
    exchange asking = all.front.start({.method = each.method, .size = each.size});
    if (!is_silent) {
      all.a.accept();
      for (std::size_t sent = 0; sent < each.size; sent += 10'000) {
        asking.write(pattern(10'000));
        all.a.read(10'000);
      }
      all.a.send(each.reply);
      all.a.hang_up();
    }
    CHECK(asking.result().status == each.status);
    if (each.status != 503) all.front.log.take();
    CHECK_FALSE(all.b.has_caller());
  }
}

TEST_CASE("several threads share one proxy") {
  const site first(protocol::http1, [] { return text("a"); });
  const site second(protocol::http1, [] { return text("b"); });
  const site front(protocol::http1,
                   proxy({.upstreams = {first.server->urls().at(0), second.server->urls().at(0)},
                          .balance = balancing::fewest_in_flight}),
                   {}, 3);
  journal heard;
  {
    std::array<std::jthread, 4> clients;
    for (std::jthread& client : clients) {
      client = std::jthread([&] {
        wire connection = front.connect();
        std::string all;
        for (int count = 0; count < 50; ++count) all += connection.ask(request_text("GET /")).body;
        heard.put(all);
      });
    }
  }
  std::string all;
  while (!heard.empty()) all += heard.take();
  CHECK(all.size() == 200);
  CHECK((contains(all, "a") && contains(all, "b")));
}

}  // namespace
}  // namespace xf::http::test
