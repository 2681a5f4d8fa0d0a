// What a handler or a middleware uses in the ordinary way is still there when it does.
#include <xfuture/core/test_loop.hpp>
#include <xfuture/http/middleware.hpp>

#include "tests/http/site.hpp"

namespace xf::http::test {
namespace {

struct visitor {
  std::shared_ptr<std::string> name;
};

TEST_CASE("what middleware took from a request lasts after it has passed the request on") {
  const test_loop own;
  const bool waits = GENERATE(false, true);
  std::weak_ptr<std::string> witness;
  router inner;
  inner.get("/{name}/and/a/pattern/that/needs/more/room", [waits](request req) -> xfuture<response> {
    req.set(visitor{std::make_shared<std::string>("bob")});
    req.headers().set("X-Token", "other");
    const headers taken = std::move(req.headers());
    static_cast<void>(request(std::move(req)));
    if (waits) co_await sleep(1s);
    // These take the place of whatever has been freed.
    const request reused("PUT", "/xxx/x/xxx/x/xxxxxxx/xxxx/xxxxx/xxxx/xxxx", {{"X-Token", "xxxxx"}});
    co_return text(std::string(*taken.get("x-token")));
  });
  router app;
  app.mount("/api", inner).use([&](request req, next rest) -> xfuture<response> {
    const visitor& who = req.set(visitor{std::make_shared<std::string>("ann")});
    witness = who.name;
    const std::array seen = {req.method(), req.path(), req.route(), *req.header("x-token")};
    const response answer = co_await rest(std::move(req));
    if (witness.expired()) co_return text("gone");
    std::string all = *who.name;
    for (const std::string_view each : seen) all.append(" ").append(each);
    co_return text(all.append(" ").append(answer.text()));
  });
  const std::string path = "/api/x/and/a/pattern/that/needs/more/room";
  CHECK(app(request("GET", path, {{"X-Token", "first"}})).get().text() == "ann GET " + path + " /api first other");
  CHECK(witness.expired());
}

TEST_CASE("a body is dropped with its request, although middleware still waits") {
  const test_loop own;
  auto held = std::make_shared<int>();
  const std::weak_ptr<int> witness = held;
  router app;
  app.post("/", [](const request&) { return response(); });
  app.use([&](request req, next rest) -> xfuture<response> {
    co_await rest(std::move(req));
    co_return text(witness.expired() ? "dropped" : "kept");
  });
  request upload("POST", "/", {},
                 body::from_reader([kept = std::move(held)] { return resolved(std::optional<bytes>()); }));
  CHECK(app(std::move(upload)).get().text() == "dropped");
}

xfuture<response> read_later(request& borrowed) {
  co_await sleep(1s);
  co_return text(std::string(borrowed.target()) + (co_await borrowed.body().read_all()).text());
}

xfuture<response> look_later(const request& borrowed) {
  co_await sleep(1s);
  co_return text(std::string(borrowed.target()));
}

xfuture<response> pass_later(request& borrowed, const next& rest) {
  co_await sleep(1s);
  co_return co_await rest(std::move(borrowed));
}

TEST_CASE("a handler that is no coroutine may lend its parameters to one") {
  const test_loop own;
  router app;
  app.use([](request req, next rest) { return pass_later(req, rest); });
  const middleware stored = [](request req, next rest) { return pass_later(req, rest); };
  app.use(stored);
  app.post("/value", [](request req) { return read_later(req); });
  app.get("/reference", look_later);
  xfuture<response> first = app(request("POST", "/value", {}, "+body"));
  xfuture<response> second = app(request("GET", "/reference"));
  CHECK(std::move(first).get().text() == "/value+body");
  CHECK(std::move(second).get().text() == "/reference");
}

TEST_CASE("a middleware that was made from an empty callable is empty, and is refused") {
  const middleware empty = std::function<xfuture<response>(request, next)>();
  CHECK(!empty);
  CHECK_THROWS_WITH(router().use(empty), "middleware: the callable is empty");
}

TEST_CASE("lent parameters are gone when a cancelled or failed handler has ended") {
  const test_loop own;
  const bool throws = GENERATE(false, true);
  const handler app = [throws](request req) {
    if (throws) throw std::runtime_error("no");
    return read_later(req);
  };
  request asked("GET", "/");
  const std::weak_ptr<std::string> witness = asked.set(visitor{std::make_shared<std::string>()}).name;
  xfuture<response> answer = app(std::move(asked));
  CHECK(witness.expired() == throws);
  answer.cancel();
  CHECK(std::move(answer).result().state() == (throws ? future_state::failed : future_state::cancelled));
  CHECK(witness.expired());
}

/// Serves whichever handler was put in last, as a server that reloads does.
struct replaceable {
  handler entry() {
    return [this](request req) {
      const std::unique_lock guard(mutex);
      return (*current)(std::move(req));
    };
  }
  void drop() {
    const std::lock_guard guard(mutex);
    current.reset();
  }

  std::mutex mutex;
  std::optional<handler> current;
};

struct mourned {
  ~mourned() { events.put("destroyed"); }
  journal& events;
};

TEST_CASE("a handler that has been replaced lives until its streamed body and its callbacks have ended") {
  journal events;
  const bool answers_later = GENERATE(false, true);
  const auto [gate, opened] = make_promise<void>();
  replaceable routes;
  routes.current = [&, wait = opened, state = std::make_shared<mourned>(events)]() -> xfuture<response> {
    if (answers_later) co_await yield();
    response answer(200, body::from_writer([&](body_writer out) -> xfuture<void> {
                      co_await out.write("first");
                      co_await wait;
                      co_await out.write(state != nullptr ? "last" : "");
                    }));
    answer.on_finished([&](const send_report&) { state->events.put("finished"); });
    co_return answer;
  };
  const site server(each_protocol(), routes.entry());
  exchange asking = server.start({});
  asking.head();
  CHECK(asking.read() == "first");
  routes.drop();
  REQUIRE(events.empty());
  gate.resolve();
  CHECK(asking.read() == "last");
  CHECK(events.take() == "finished");
  CHECK(events.take() == "destroyed");
}

TEST_CASE("a handler that has been replaced lives until its tunnel has ended") {
  journal events;
  replaceable routes;
  routes.current = [state = std::make_shared<mourned>(events)] {
    return response(101).with_header("Upgrade", "echo").with_tunnel([&](net::stream peer) -> xfuture<void> {
      co_await peer.receive();
      state->events.put("used");
    });
  };
  const site server(protocol::http1, routes.entry());
  wire client = server.connect();
  client.send(request_text("GET /", "Connection: Upgrade\r\nUpgrade: echo\r\n"));
  CHECK(client.read_head(true).status == 101);
  routes.drop();
  REQUIRE(events.empty());
  client.send("x");
  CHECK(events.take() == "used");
  CHECK(events.take() == "destroyed");
}

}  // namespace
}  // namespace xf::http::test
