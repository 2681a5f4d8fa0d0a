#include <ctime>
#include <string>
#include <thread>
#include <vector>

#include <xfuture/core.hpp>
#include <xfuture/core/test_loop.hpp>
#include <xfuture/http.hpp>
#include <xfuture/http/json.hpp>
#include <xfuture/http/test_client.hpp>

#include "http/src/coding/encoder.hpp"
#include "tests/http/routed.hpp"

using namespace std::chrono_literals;
using Catch::Matchers::Matches;

TEST_CASE_METHOD(routed, "next.answer turns a failure into the server's answer, but passes a cancellation on") {
  std::vector<int> seen;
  app.use([&](http::request req, http::next next) -> xfuture<http::response> {
    http::response answer = co_await next.answer(std::move(req));
    seen.push_back(answer.status());
    co_return answer;
  });
  CHECK(ask("/throw?secret").text() == "Internal Server Error\n");
  CHECK(ask("/teapot").text() == "no coffee\n");
  CHECK(logged == std::vector<std::string>{"GET /throw: the database is down"});

  const xfuture<http::response> slow = start("/slow");
  slow.cancel();
  slow.wait();
  CHECK(slow.state() == xf::future_state::cancelled);
  CHECK(seen == std::vector{500, 418});
}

TEST_CASE_METHOD(routed, "the library's middleware can be called by a user's, and outlives its last copy") {
  std::vector<std::string> lines;
  app.use([&](http::request req, const http::next& next) {
    return http::access_log({.write = [&](std::string_view line) { lines.emplace_back(line); }})(std::move(req), next);
  });
  const std::string target = GENERATE("/", "/slow", "/teapot");
  std::optional<http::response> answer = ask(target);
  const std::string expected = "\"GET " + target + " HTTP/1.1\" " + std::to_string(answer->status()) + ' ';
  CHECK(lines.empty());
  answer.reset();
  REQUIRE(lines.size() == 1);
  CHECK(lines[0].find(expected) != std::string::npos);
}

TEST_CASE("the access log's callback runs on the request's loop, wherever the handler's future ends") {
  const xf::loop own;
  const bool is_cancelled = GENERATE(false, true);
  const auto ends = xf::make_promise<http::response>();
  std::vector<std::thread::id> threads;
  http::router app;
  app.use(http::access_log({.write = [&](std::string_view) { threads.push_back(std::this_thread::get_id()); }}));
  app.get("/", [&] { return ends.future; });
  xfuture<http::response> answer = app(http::request("GET", "/"));
  if (is_cancelled) answer.cancel();
  std::jthread([&] { is_cancelled ? ends.promise.cancel() : ends.promise.resolve(http::text("")); }).join();
  CHECK(std::move(answer).result().state() ==
        (is_cancelled ? xf::future_state::cancelled : xf::future_state::resolved));
  CHECK(threads == std::vector{std::this_thread::get_id()});
}

TEST_CASE_METHOD(routed, "the access log's two formats give the same time") {
  std::vector<std::string> lines;
  const auto keep = [&](std::string_view line) { lines.emplace_back(line); };
  app.use(http::access_log({.write = keep}));
  app.use(http::access_log({.format = http::log_format::json, .write = keep}));
  std::time_t now = 0;
  do {
    lines.clear();
    now = std::time(nullptr);
    ask("/");
  } while (now != std::time(nullptr));
  std::tm utc{};
  std::array<char, 40> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", ::gmtime_r(&now, &utc));
  CHECK(nlohmann::json::parse(lines.at(1))["time"] == text.data());
  std::strftime(text.data(), text.size(), "- - - [%d/%b/%Y:%T +0000] ", &utc);
  CHECK(lines.at(0).starts_with(text.data()));
}

TEST_CASE_METHOD(routed, "the access log has one line for each request, in which a client's text stays text") {
  std::vector<std::string> text;
  std::vector<nlohmann::json> json;
  app.use(http::access_log({.write = [&](std::string_view line) { text.emplace_back(line); }}));
  app.use(http::access_log({.format = http::log_format::json,
                            .write = [&](std::string_view line) { json.push_back(nlohmann::json::parse(line)); }}));
  app.use(http::request_ids());
  http::test_client client(app);

  client.get("/slow?a=1", {.headers = {{"User-Agent", "a\"b\\\t\xff"}, {"X-Request-Id", "id-1"}}}).get();
  client.get("/throw").get();
  CHECK_FALSE(client.get("/slow", {.timeout = 1s}).result());
  loop.advance(1s);

  REQUIRE(text.size() == 3);
  CHECK_THAT(text[0], Matches(R"(- - - \[\d\d/[A-Z][a-z]{2}/\d{4}(:\d\d){3} \+0000\] .*)"));
  CHECK(text[0].ends_with(R"(] "GET /slow?a=1 HTTP/1.1" 200 4 "-" "a\x22b\x5C\x09\xFF" 60.000000 "id-1")"));
  REQUIRE(json.size() == 3);
  CHECK(json[0]["user_agent"] == "a\"b\\\t\uFFFD");
  CHECK(json[0]["seconds"] == 60);
  CHECK(json[0]["complete"] == true);
  CHECK(json[1]["status"] == 500);
  CHECK(json[1]["request_id"].get<std::string>().size() == 32);
  CHECK(json[2]["status"] == 499);
  CHECK(json[2]["complete"] == false);
}

TEST_CASE_METHOD(routed, "a response is compressed as the client prefers, and decodes to what it was") {
  std::string content;
  const std::size_t size = GENERATE(2000, 300'000);
  while (content.size() < size) content += std::to_string(content.size()) + ' ';
  app.use(http::compression());
  app.get("/page",
          [&] { return http::text(content).with_header("ETag", "\"1\"").with_header("Accept-Ranges", "bytes"); });
  http::test_client client(app);

  for (const std::string_view name : http::coding::encodable()) {
    const std::string accepted = "identity;q=0.5, *;q=0.1, " + std::string(name) + ";q=0.5";
    http::response raw = ask("/page", {{"Accept-Encoding", accepted}});
    CHECK(raw.header("content-encoding") == name);
    CHECK(raw.header("etag") == "W/\"1\"");
    CHECK(raw.header("vary") == "Accept-Encoding");
    CHECK_FALSE(raw.header("accept-ranges"));
    CHECK(raw.body().read_all().get().size() < size * 2 / 3);
    CHECK(client.get("/page", {.headers = {{"Accept-Encoding", accepted}}}).get().text() == content);
  }
  const http::response refused = ask("/page", {{"Accept-Encoding", "gzip;q=0"}});
  CHECK(refused.text() == content);
  CHECK(refused.header("vary") == "Accept-Encoding");
  CHECK(ask("/page", {{"Accept-Encoding", "identity, gzip;q=0.9"}}).text() == content);
}

TEST_CASE_METHOD(routed, "a 304 confirms a compressed response with the validator that the client holds") {
  app.use(http::compression());
  app.get("/page", [] { return http::response(304).with_header("ETag", "\"1\""); });
  for (const std::string_view held : {"W/\"1\"", "\"1\""}) {
    const http::response answer = ask("/page", {{"Accept-Encoding", "gzip"}, {"If-None-Match", held}});
    CHECK(answer.header("etag") == held);
    CHECK(answer.header("vary") == "Accept-Encoding");
  }
}

TEST_CASE_METHOD(routed, "what gains nothing or would break is not compressed") {
  const std::string large(5000, 'x');
  const auto field =
      GENERATE(http::field{"Content-Type", "image/png"}, http::field{"Content-Type", "text/event-stream"},
               http::field{"Content-Encoding", "other"}, http::field{"Content-Range", "bytes 0-4999/6000"},
               http::field{"Cache-Control", "private, no-transform"});
  app.use(http::compression({.types = {"font/ttf"}}));
  app.get("/large", [&] { return http::text(large).with_header(field.name, field.value); });
  app.get("/font", [&] { return http::text(large).with_header("Content-Type", "Font/TTF"); });
  CHECK(ask("/large", {{"Accept-Encoding", "gzip"}}).text() == large);
  CHECK(ask("/", {{"Accept-Encoding", "gzip"}}).text() == "home");
  CHECK(ask("/font", {{"Accept-Encoding", "gzip"}}).text().size() < 100);
}

TEST_CASE_METHOD(routed, "each piece of a compressed stream arrives before the next is made, and a break shows") {
  const xf::event go_on;
  const bool breaks = GENERATE(false, true);
  app.use(http::compression());
  app.get("/stream", [&] {
    return http::text(http::body::from_writer([&](http::body_writer out) -> xfuture<void> {
      co_await out.write("first");
      co_await go_on.wait();
      if (breaks) out.abort();
      out.set_trailers({{"X-Sum", "1"}});
    }));
  });
  http::test_client client(app);
  http::response answer = client(http::request("GET", "/stream")).get();
  CHECK(answer.header("vary") == "Accept-Encoding");
  CHECK(answer.body().read().get() == xf::bytes("first"));
  go_on.set();
  CHECK(static_cast<bool>(answer.body().read_all().result()) == !breaks);
  CHECK(answer.body().trailers().contains("x-sum") == !breaks);
}

TEST_CASE_METHOD(routed, "CORS admits the listed origins, also to errors, and answers their preflights") {
  app.use(http::cors({.origins = {"https://App.example:443/"}, .expose_headers = {"ETag"}, .credentials = true}));
  const http::response failed = ask("/teapot", {{"Origin", "https://app.example"}});
  CHECK(failed.header("access-control-allow-origin") == "https://app.example");
  CHECK(failed.header("access-control-allow-credentials") == "true");
  CHECK(failed.header("access-control-expose-headers") == "ETag");

  for (const std::string_view origin : {"https://app.example.other", "http://app.example", "null"}) {
    const http::response other = ask("/", {{"Origin", origin}});
    CHECK_FALSE(other.header("access-control-allow-origin"));
    CHECK(other.header("vary") == "Origin");
    CHECK(ask("/", {{"Origin", origin}, {"Access-Control-Request-Method", "PUT"}}, "OPTIONS").status() == 403);
  }

  const http::headers asking = {{"Origin", "https://app.example"},
                                {"Access-Control-Request-Method", "PUT"},
                                {"Access-Control-Request-Headers", "authorization"}};
  const http::response preflight = ask("/", asking, "OPTIONS");
  CHECK(preflight.status() == 204);
  CHECK(preflight.header("access-control-allow-methods") == "GET, HEAD, POST, PUT, PATCH, DELETE");
  CHECK(preflight.header("access-control-allow-headers") == "authorization");
  CHECK(preflight.header("access-control-max-age") == "600");
  CHECK(ask("/", {}, "OPTIONS").headers().contains("allow"));
}

TEST_CASE_METHOD(routed, "CORS for any origin says so on every response") {
  app.use(http::cors({.origins = {"*"}}));
  const http::response answer = ask("/");
  CHECK(answer.header("access-control-allow-origin") == "*");
  CHECK_FALSE(answer.header("vary"));
}

TEST_CASE_METHOD(routed, "Basic authentication admits a listed user, and whoever the check accepts") {
  const auto check = [](std::string name, std::string password) -> xfuture<bool> {
    co_await xf::sleep(1s);
    co_return name.starts_with("guest") && password.empty();
  };
  app.use(http::basic_auth({.users = {{"ann", "a:b"}, {"bo", "xy"}}, .check = check, .realm = "the \"den\""}));
  app.get("/me", [](const http::request& req) { return http::text(req.get<http::principal>().name); });
  const auto as = [&](std::string_view credentials) { return ask("/me", {{"Authorization", credentials}}); };

  CHECK(as("Basic YW5uOmE6Yg==").text() == "ann");
  CHECK(as("basic  YW5uOmE6Yg").text() == "ann");
  CHECK(as("Basic Ym86eHk=").text() == "bo");
  CHECK(as("Basic Z3Vlc3Q6").text() == "guest");
  for (const std::string_view wrong :
       {"Basic YW5uOmE6Yw==", "Basic YW5u", "Basic !!!!", "Basic Y", "Basic", "Bearer YW5uOmE6Yg=="}) {
    CHECK(as(wrong).status() == 401);
  }
  CHECK(as("Basic Z3Vlc3QAeDo=").status() == 401);  // "guest", a NUL and more
  const http::response anonymous = ask("/me");
  CHECK(anonymous.header("www-authenticate") == R"(Basic realm="the \"den\"", charset="UTF-8")");
}

TEST_CASE_METHOD(routed, "bearer authentication names the token's holder") {
  const auto check = [](std::string token) {
    return xf::resolved(token == "issued" ? std::optional<std::string>("bo") : std::nullopt);
  };
  app.use(http::bearer_auth({.tokens = {{"ann", "s3cret"}}, .check = check}));
  app.get("/me", [](const http::request& req) { return http::text(req.get<http::principal>().name); });

  CHECK(ask("/me", {{"Authorization", "Bearer s3cret"}}).text() == "ann");
  CHECK(ask("/me", {{"Authorization", "Bearer issued"}}).text() == "bo");
  CHECK(ask("/me", {{"Authorization", "Bearer s3cret"}, {"Authorization", "Bearer issued"}}).status() == 401);
  const http::response wrong = ask("/me", {{"Authorization", "Bearer s3cre"}});
  CHECK(wrong.header("www-authenticate") == R"(Bearer realm="restricted", error="invalid_token")");
}

TEST_CASE_METHOD(routed, "a deadline cancels a slow handler, and leaves a handler's own timeout alone") {
  app.use(http::deadline(5s));
  app.get("/impatient", []() -> xfuture<http::response> {
    co_await xf::timeout(xf::sleep(1h), 1s);
    co_return http::text("never");
  });
  CHECK(ask("/slow").status() == 503);
  CHECK(loop.elapsed() == 5s);
  CHECK(slow_running == 0);
  CHECK(start("/impatient").result().error().is(xf::error_kind::timeout));
  CHECK(ask("/").status() == 200);
}

TEST_CASE_METHOD(routed, "a rate limit allows a burst and then the rate, to each key by itself") {
  const auto key = [](const http::request& req) { return req.query("k").value_or(""); };
  app.use(http::rate_limit({.requests = 6, .period = 1min, .burst = 2, .key = key, .max_keys = 3}));
  const std::string long_key = "/?k=" + std::string(100, 'k');
  const auto admitted_of_five = [&](const std::string& target) {
    int count = 0;
    for (int tries = 0; tries < 5; ++tries) count += ask(target).status() == 200 ? 1 : 0;
    return count;
  };

  CHECK(admitted_of_five("/") == 2);
  CHECK(admitted_of_five(long_key + '1') == 2);
  CHECK(admitted_of_five(long_key + '2') == 2);
  loop.advance(2500ms);
  const http::response refused = ask("/");
  CHECK(refused.status() == 429);
  CHECK(refused.header("retry-after") == "8");
  loop.advance(7500ms);
  CHECK(admitted_of_five("/") == 1);

  CHECK(admitted_of_five("/?k=new") == 2);
  CHECK(admitted_of_five("/") == 0);
  CHECK(admitted_of_five(long_key + '1') == 2);  // it was forgotten to make room
}

TEST_CASE_METHOD(routed, "a concurrency limit queues some, refuses the rest, and frees the place of one that leaves") {
  app.use(http::concurrency_limit({.max_running = 1, .max_waiting = 1}));
  const xfuture<http::response> first = start("/slow");
  const xfuture<http::response> second = start("/slow");
  CHECK(ask("/").status() == 503);
  CHECK(slow_running == 1);
  second.cancel();
  second.wait();
  CHECK(ask("/slow").status() == 200);
  CHECK(loop.elapsed() == 2min);
  CHECK(first.get().status() == 200);
}

TEST_CASE("a concurrency limit holds across threads, and leaves nobody waiting") {
  constexpr int most = 3;
  std::atomic<int> running = 0;
  std::atomic<int> too_many = 0;
  http::router app;
  app.use(http::concurrency_limit({.max_running = most, .max_waiting = 100}));
  app.get("/", [&]() -> xfuture<http::response> {
    if (++running > most) ++too_many;
    const auto leaving = xf::test::on_destruction([&] { --running; });
    co_await xf::yield();
    co_return http::response(204);
  });
  const xf::runtime workers(3);
  std::vector<xfuture<int>> callers;
  callers.reserve(12);
  for (int count = 0; count < 12; ++count) {
    callers.push_back(workers.spawn([&]() -> xfuture<int> {
      int served = 0;
      for (int round = 0; round < 200; ++round) {
        xfuture<http::response> dropped = app(http::request("GET", "/"));
        dropped.cancel();
        co_await xf::settle(std::move(dropped));
        served += (co_await app(http::request("GET", "/"))).status() == 204 ? 1 : 0;
      }
      co_return served;
    }));
  }
  for (const xfuture<int>& each : callers) CHECK(each.get() == 200);
  CHECK(too_many == 0);
}

TEST_CASE_METHOD(routed, "a client's request id is kept up to 128 characters") {
  app.use(http::request_ids());
  const std::string longest(128, 'z');
  const http::response kept = ask("/", {{"X-Request-Id", longest}});
  const http::response replaced = ask("/", {{"X-Request-Id", longest + 'z'}});
  CHECK(kept.header("x-request-id") == longest);
  CHECK(replaced.header("x-request-id").value_or("").size() == 32);
}

TEST_CASE_METHOD(routed, "a request continues a valid trace, and otherwise starts one") {
  http::trace seen;
  http::headers passed_on;
  app.use(http::request_ids());
  app.get("/traced", [&](const http::request& req) {
    seen = req.get<http::trace>();
    passed_on = req.headers();
    return http::response(204);
  });
  const std::string trace_id(32, 'a');
  const std::string span = '-' + trace_id + "-0123456789abcdef-";

  for (const std::string& valid : {"00" + span + "01", "01" + span + "03-more"}) {
    const http::response answer =
        ask("/traced", {{"traceparent", valid}, {"tracestate", "a=1"}, {"X-Request-Id", "a.1"}});
    CHECK(answer.header("x-request-id") == "a.1");
    CHECK(seen.parent_id == "0123456789abcdef");
    CHECK_THAT(seen.traceparent, Matches("00-" + trace_id + "-(?!0123456789abcdef)[0-9a-f]{16}-01"));
    CHECK(passed_on.get("traceparent") == seen.traceparent);
    CHECK(passed_on.contains("tracestate"));
  }
  for (const std::string& invalid : {"ff" + span + "01", "00" + span + "01-more", "00" + span + "0G", std::string("00"),
                                     "00-" + trace_id + "-0000000000000000-01"}) {
    const http::response answer =
        ask("/traced", {{"traceparent", invalid}, {"tracestate", "a=1"}, {"X-Request-Id", "<b>"}});
    CHECK_THAT(seen.request_id, Matches("[0-9a-f]{32}"));
    CHECK(answer.header("x-request-id") == seen.request_id);
    CHECK(seen.trace_id != trace_id);
    CHECK(seen.parent_id.empty());
    CHECK_FALSE(passed_on.contains("tracestate"));
  }
}

TEST_CASE_METHOD(routed, "security headers reach every response, yield to a handler's own, and keep HSTS for HTTPS") {
  app.use(http::security_headers({.referrer_policy = ""}));
  app.get("/own", [] { return http::text("").with_header("Content-Security-Policy", "default-src 'none'"); });
  const http::response failed = ask("/throw");
  CHECK(failed.header("content-security-policy"));
  CHECK_FALSE(failed.header("referrer-policy"));
  CHECK_FALSE(failed.header("strict-transport-security"));

  http::test_client client(
      app, {.client = {.base_url = "https://localhost"}, .server = {.tls = xf::tls::server_context::self_signed()}});
  const http::response own = client.get("/own").get();
  CHECK(own.headers().get_all("content-security-policy") == std::vector<std::string_view>{"default-src 'none'"});
  CHECK(own.header("strict-transport-security") == "max-age=31536000");
}

TEST_CASE("middleware refuses options that make no sense") {
  const auto mentions = [](const std::string& part) { return Matches(".*" + part + ".*"); };
  CHECK_THROWS_WITH(http::cors({}), mentions("no origins"));
  CHECK_THROWS_WITH(http::cors({.origins = {"app.example"}}), mentions("not an origin"));
  CHECK_THROWS_WITH(http::cors({.origins = {"https://app.example/path"}}), mentions("not an origin"));
  CHECK_THROWS_WITH(http::cors({.origins = {"*"}, .credentials = true}), mentions("list the origins"));
  CHECK_THROWS_WITH(http::cors({.origins = {"*"}, .methods = {"GET POST"}}), mentions("one method"));
  CHECK_THROWS_WITH(http::cors({.origins = {"*"}, .max_age = -1s}), mentions("negative"));
  CHECK_THROWS_WITH(http::access_log({.file = "xfuture-absent/log"}), mentions("xfuture-absent/log: No such file"));
  CHECK_THROWS_WITH(http::basic_auth({}), mentions("no users"));
  CHECK_THROWS_WITH(http::basic_auth({.users = {{"a:b", "c"}}}), mentions("colon"));
  CHECK_THROWS_AS(http::basic_auth({.users = {{"a", "b"}}, .realm = "x\r\nSet-Cookie: a"}), xf::exception);
  CHECK_THROWS_WITH(http::bearer_auth({.tokens = {{"a", "token\n"}}}), mentions("white space"));
  CHECK_THROWS_WITH(http::bearer_auth({.tokens = {{"a", "t"}, {"b", "t"}}}), mentions("another's"));
  CHECK_THROWS_WITH(http::deadline(0s), mentions("not positive"));
  CHECK_THROWS_WITH(http::rate_limit({}), mentions("positive"));
  CHECK_THROWS_WITH(http::rate_limit({.requests = 1, .burst = SIZE_MAX}), mentions("refill"));
  CHECK_THROWS_WITH(http::concurrency_limit({}), mentions("zero"));
  CHECK_THROWS_WITH(http::trust_proxies({}), mentions("trusted_peers is empty"));
}
