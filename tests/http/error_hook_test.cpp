#include <xfuture/http.hpp>

#include "tests/core/helpers.hpp"

namespace xf::http::test {
namespace {

using namespace xf::test;
using namespace std::chrono_literals;

response error_page(const xf::error& why) {
  return html("<p>" + std::string(message_of(why))).with_status(status_of(why));
}

std::string told(const response& answer) { return std::to_string(answer.status()) + ' ' + std::string(answer.text()); }

router failing_routes() {
  router app;
  app.get("/throws", []() -> response { throw std::runtime_error("the password is hunter2"); });
  app.get("/fails", []() -> xfuture<response> {
    co_await xf::sleep(1s);
    throw error(409, "taken");
  });
  app.get("/returns", []() -> response { return error(410, "gone"); });
  app.get("/returns-later", []() -> xfuture<response> {
    co_await xf::sleep(1s);
    co_return error(410, "gone later");
  });
  app.get("/own", [] { return text("mine").with_status(404); });
  return app;
}

TEST_CASE("an error hook answers for every kind of failure below it") {
  const captured_log log;
  router app;
  app.on_error(error_page);
  const int layout = GENERATE(0, 1, 2);
  router inner = failing_routes();
  if (layout == 1) inner.use(security_headers());
  if (layout == 2) inner.use([](request req, next rest) { return rest(std::move(req)); });
  app.mount("/v1", inner);
  const test_client client(app);

  CHECK(told(client.get("/v1/throws").get()) == "500 <p>Internal Server Error");
  CHECK(told(client.get("/v1/fails").get()) == "409 <p>taken");
  CHECK(told(client.get("/v1/returns").get()) == "410 <p>gone");
  CHECK(told(client.get("/v1/returns-later").get()) == "410 <p>gone later");
  CHECK(told(client.get("/v1/absent").get()) == "404 <p>Not Found");
  CHECK(told(client.get("/absent").get()) == "404 <p>Not Found");
  CHECK(told(client.get("/v1/own").get()) == "404 mine");

  const response wrong_method = client.post("/v1/own", "").get();
  CHECK(told(wrong_method) == "405 <p>Method Not Allowed");
  CHECK(wrong_method.header("allow") == "GET, HEAD, OPTIONS");
  CHECK(wrong_method.headers().get_all("content-type") == std::vector<std::string_view>{"text/html; charset=utf-8"});
  REQUIRE(log.lines.size() == 1);
  CHECK(log.lines[0].find("hunter2") != std::string::npos);
}

TEST_CASE("an error hook answers for middleware, and the refusal's fields stay") {
  router app;
  app.use(cors({.origins = {"*"}}));
  app.use(rate_limit({.requests = 2, .period = 1h}));
  app.use(deadline(1s));
  app.use(bearer_auth({.tokens = {{"ada", "secret"}}}));
  app.get("/", []() -> xfuture<response> {
    co_await forever();
    co_return response(200);
  });
  app.on_error(error_page);
  const test_client client(app);

  const response stranger = client.get("/").get();
  CHECK(told(stranger) == "401 <p>Unauthorized");
  CHECK(stranger.header("www-authenticate"));
  CHECK(stranger.header("access-control-allow-origin") == "*");
  CHECK(told(client.get("/", {.headers = {{"Authorization", "Bearer secret"}}}).get()) ==
        "503 <p>the request took too long");
  const response hasty = client.get("/").get();
  CHECK(told(hasty) == "429 <p>Too Many Requests");
  CHECK(hasty.header("retry-after"));
}

TEST_CASE("middleware below an error hook works on the hook's answer") {
  strings lines;
  router inner = failing_routes();
  inner.use(access_log({.write = [&](std::string_view line) { lines.emplace_back(line); }}));
  inner.use([](request req, next rest) -> xfuture<response> {
    response answer = co_await rest.answer(std::move(req));
    const std::string seen = told(answer);
    co_return std::move(answer).with_header("X-Seen", seen);
  });
  router app;
  app.mount("/", inner);
  int calls = 0;
  app.on_error([&](const xf::error& /*why*/) { return text(std::to_string(++calls)).with_status(418); });
  const test_client client(app);

  const response failed = client.get("/fails").get();
  const response returned = client.get("/returns").get();
  CHECK(failed.header("x-seen") == "418 1");
  CHECK(returned.header("x-seen") == "418 2");
  CHECK(calls == 2);
  REQUIRE_FALSE(lines.empty());
  CHECK(lines[0].find("\" 418 ") != std::string::npos);
}

TEST_CASE("middleware still catches what is thrown before an error hook sees it") {
  router app = failing_routes();
  app.use([](request req, next rest) -> xfuture<response> {
    const result<response> outcome = co_await xf::settle(rest(std::move(req)));
    co_return text(outcome ? "passed" : "caught");
  });
  app.on_error(error_page);
  CHECK(told(test_client(app).get("/fails").get()) == "200 caught");
}

TEST_CASE("error hooks run from the inside out, and then the innermost format") {
  const captured_log log;
  router inner = failing_routes();
  inner.format_errors([](const xf::error& why) { return text("inner format").with_status(status_of(why)); });
  inner.on_error([](const xf::error& why) -> std::optional<response> {
    if (status_of(why) == 500) return response(error(429, "mapped")).with_header("Retry-After", "7");
    if (status_of(why) == 410) why.raise();
    return std::nullopt;
  });
  router app;
  app.mount("/v1", inner);
  app.format_errors([](const xf::error& why) { return text("outer format").with_status(status_of(why)); });
  app.on_error([](const xf::error& why, const request& asked) -> std::optional<response> {
    if (asked.header("accept") != "text/html") return std::nullopt;
    return error_page(why);
  });
  const test_client client(app);

  const response mapped = client.get("/v1/throws", {.headers = {{"Accept", "text/html"}}}).get();
  CHECK(told(mapped) == "429 <p>mapped");
  CHECK(mapped.header("retry-after") == "7");
  CHECK(told(client.get("/v1/fails", {.headers = {{"Accept", "text/html"}}}).get()) == "409 <p>taken");
  CHECK(told(client.get("/v1/throws").get()) == "429 inner format");
  CHECK(told(client.get("/v1/returns").get()) == "410 inner format");
  CHECK(told(client.get("/absent").get()) == "404 outer format");
  CHECK(log.lines.empty());
}

TEST_CASE("an inner router's error hook does not answer for the middleware above it") {
  router inner = failing_routes();
  inner.on_error(error_page);
  router app;
  app.use(security_headers());
  app.use([](request req, next rest) -> xfuture<response> {
    co_await rest(std::move(req));
    throw error(403, "afterwards");
  });
  app.mount("/", inner);
  CHECK(told(test_client(app).get("/own").get()) == "403 afterwards\n");
}

TEST_CASE("an error hook that throws is logged, and the client gets a plain 500") {
  const captured_log log;
  router app;
  app.on_error([](const xf::error& /*why*/) -> response { throw std::runtime_error("no template"); });
  CHECK(told(test_client(app).get("/absent").get()) == "500 Internal Server Error\n");
  REQUIRE(log.lines.size() == 1);
  CHECK(log.lines[0].find("no template") != std::string::npos);
}

TEST_CASE("an error hook is not called for a request that was cancelled") {
  const test_loop loop;
  router app = failing_routes();
  bool was_called = false;
  app.on_error([&](const xf::error& why) {
    was_called = true;
    return error_page(why);
  });
  const xfuture<response> answer = app(request("GET", "/fails"));
  answer.cancel();
  answer.wait();
  CHECK(answer.state() == cancelled);
  CHECK_FALSE(was_called);
}

TEST_CASE("an error hook leaves the handler its request's body, and the error its callbacks") {
  const test_loop loop;
  std::optional<request> kept;
  bool has_finished = false;
  router app;
  app.post("/", [&](request req) {
    kept = std::move(req);
    response refused = error(400);
    refused.on_finished([&](const send_report& /*sent*/) { has_finished = true; });
    return refused;
  });
  app.on_error(error_page);
  {
    const response answer = app(request("POST", "/", {}, "content")).get();
    CHECK(told(answer) == "400 <p>Bad Request");
    CHECK_FALSE(has_finished);
  }
  CHECK(has_finished);
  CHECK(kept->body().read_all().get().text() == "content");
}

TEST_CASE("a router knows where it is mounted, in whatever order that was done") {
  const router orders;
  const auto prefixes = orders.prefix_reader();
  CHECK(prefixes().empty());
  router versions;
  versions.mount("/v1/", orders).mount("/v2", orders);
  {
    router app;
    app.mount("/shop", versions).mount("/", orders);
    CHECK(prefixes() == strings{"", "/shop/v1", "/shop/v2"});
  }
  CHECK(prefixes() == strings{"/v1", "/v2"});
}

}  // namespace
}  // namespace xf::http::test
