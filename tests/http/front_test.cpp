// Redirects, changes to fields, allow lists, htpasswd, forward authentication, error pages, and the user in the log.
#include "tests/http/routed.hpp"

namespace {

using namespace std::chrono_literals;

std::string listing_of(const http::headers& fields) {
  std::string all;
  for (const auto [name, value] : fields) all.append(name).append("=").append(value).append(";");
  return all;
}

http::response show_fields(const http::request& req) { return http::text(listing_of(req.headers())); }

std::string location_for(std::string_view pattern, std::string_view target, std::string_view host = "Shop.Test.:8080") {
  http::router app;
  app.mount("/", http::redirect_to(pattern));
  app.mount("/old", http::redirect_to(pattern));
  const http::response answer = app(http::request("GET", target, {{"Host", host}})).get();
  return answer.status() == 302 ? std::string(*answer.header("Location")) : std::to_string(answer.status());
}

template <class Action>
std::string refusal_from(Action action) {
  try {
    action();
  } catch (const xf::exception& refusal) {
    return refusal.what();
  }
  return "accepted";
}

bool mentions(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

TEST_CASE("a redirect fills in its placeholders") {
  CHECK(location_for("https://{host}{target}", "/a%20b?c=d&e") == "https://shop.test/a%20b?c=d&e");
  CHECK(location_for("{scheme}://www.{host}:81{path}", "/old/a?b") == "http://www.shop.test:81/old/a");
  CHECK(location_for("https://a.test{target}", "http://b.test?x") == "https://a.test/?x");
  CHECK(location_for("/new/{rest}?{query}", "/old/a/b?c=d") == "/new/a/b?c=d");
  CHECK(location_for("/new/{rest}?{query}", "/old") == "/new/");
  CHECK(location_for("/new?a=1&{query}", "/") == "/new?a=1");
  CHECK(location_for("/é {{host}", "/") == "/%C3%A9%20{host}");
}

TEST_CASE("what a client sent stays text in a redirect, and never chooses the site") {
  CHECK(location_for("/login?next={target}", "/a%20b?c=d&admin=1") == "/login?next=/a%2520b%3Fc%3Dd%26admin%3D1");
  CHECK(location_for("{path}/", "//evil.test") == "/evil.test/");
  CHECK(location_for("{target}", "/\\evil.test") == "/%5Cevil.test");
  CHECK(location_for("/{rest}", "/old///evil.test") == "/evil.test");
  CHECK(location_for("/{query}", "/?/evil.test") == "/evil.test");
  CHECK(location_for("/x/{path}", "/{host}") == "/x//{host}");
  CHECK(location_for("https://{host}/", "/", "a%2fb") == "400");
  CHECK(location_for("https://{host}/", "/", "") == "400");
  for (const char* pattern :
       {"{rest}", "{query}", "{host}/", "https://shop.test{rest}", "https://shop.test{query}", "https://{path}",
        "https:///{rest}", "https:/{path}", "//{client}/", "/{hots}", "/{path", "https://$host/", "", "/\n"}) {
    CAPTURE(pattern);
    CHECK_THROWS_AS(http::redirect_to(pattern), xf::exception);
  }
  CHECK_THROWS_AS(http::redirect_to("/", 200), xf::exception);
}

TEST_CASE_METHOD(routed, "plain HTTP is sent to HTTPS, but for an ACME challenge") {
  app.use(http::redirect_to_https({.port = 8443}));
  const http::response moved = ask("/a?b", {{"Host", "shop.test:8080"}}, "POST");
  CHECK(moved.status() == 308);
  CHECK(moved.header("Location") == "https://shop.test:8443/a?b");
  CHECK(ask("/.well-known/acme-challenge/aB_-9", {{"Host", "shop.test"}}).status() == 404);
  CHECK(ask("/.well-known/acme-challenge/../../x", {{"Host", "shop.test"}}).status() == 308);
  http::request behind_tls("GET", "/");
  behind_tls.set(http::origin{.client = {}, .secure = true, .host = "shop.test"});
  CHECK(app(std::move(behind_tls)).get().status() == 200);
}

TEST_CASE_METHOD(routed, "a request's changed fields leave nothing of the client's own") {
  app.use(
      http::request_headers({.set = {{"X-User", "at {path}"}, {"X-Query", "{query}"}, {"X-Json", R"({"a":{"b":1}})"}},
                             .remove = {"X-Admin"}}));
  app.get("/show", show_fields);
  const http::response seen =
      ask("/show",
          {{"x_user", "eve"}, {"X.Admin", "1"}, {"X-Query", "own"}, {"Connection", "close, X-User"}, {"X-Users", "2"}});
  CHECK(seen.text() == R"(Connection=close;X-Users=2;X-User=at /show;X-Json={"a":{"b":1}};)");

  CHECK_THROWS_AS(http::request_headers({.set = {{"Content_Length", "1"}}}), xf::exception);
  CHECK_THROWS_AS(http::request_headers({.set = {{"A", "b\r\nC: d"}}}), xf::exception);
  CHECK_THROWS_AS(http::request_headers({.set = {{"A", "b"}}, .remove = {"a"}}), xf::exception);
  CHECK(mentions(refusal_from([] { http::response_headers({.set = {{"A", "$remote_addr"}}}); }), "write {client}"));
}

TEST_CASE_METHOD(routed, "a change can wait for the guards of mounted routers") {
  app.use(
      http::request_headers({.set = {{"X-From", "outer"}}, .remove = {"Authorization"}, .after_all_middleware = true}));
  http::router guarded;
  guarded.use(http::request_headers({.set = {{"X-From", "inner"}}, .after_all_middleware = true}));
  guarded.use(http::basic_auth({.users = {{"a", "b"}}}));
  guarded.get("/", show_fields);
  app.mount("/private", guarded, {.max_body = 10});
  app.get("/open", show_fields);
  CHECK(ask("/private", {{"Authorization", "Basic YTpi"}}).text() == "X-From=inner;");
  CHECK(ask("/open", {{"Authorization", "Basic YTpi"}}).text() == "X-From=outer;");
}

TEST_CASE_METHOD(routed, "a response's fields change on refusals and failures too, and the innermost decides") {
  app.use(http::response_headers(
      {.set = {{"X-Frame-Options", "DENY"}, {"X-At", "{path}"}}, .remove = {"X-Content-Type-Options"}}));
  http::router inner;
  inner.use(http::response_headers({.set = {{"X-Frame-Options", "SAMEORIGIN"}}, .remove = {"X-At"}}));
  inner.use(http::allow({.from = {"10.0.0.0/8"}}));
  app.mount("/inner", inner);
  const std::string type = "Content-Type=text/plain; charset=utf-8;";
  CHECK(listing_of(ask("/throw").headers()) == type + "X-Frame-Options=DENY;X-At=/throw;");
  CHECK(listing_of(ask("/inner").headers()) == type + "X-Frame-Options=SAMEORIGIN;");
}

TEST_CASE_METHOD(routed, "an allow list goes by the client's address") {
  app.use(http::allow({.from = {"10.0.0.0/8", "fd00::/8"}}));
  const auto status_for = [&](std::string_view client) {
    http::request asked("GET", "/");
    asked.set(http::origin{.client = xf::net::address::parse(client), .secure = false, .host = ""});
    return app(std::move(asked)).get().status();
  };
  CHECK(status_for("10.1.2.3:1") == 200);
  CHECK(status_for("[fd00::1]:1") == 200);
  CHECK(status_for("11.0.0.1:1") == 403);
  CHECK(ask("/", {{"X-Forwarded-For", "10.0.0.1"}}).status() == 403);
  CHECK_THROWS_AS(http::allow({}), xf::exception);
}

TEST_CASE_METHOD(routed, "a page replaces only the server's own plain errors") {
  app.use(http::error_pages({{404, "lost"}, {500, "broken"}, {405, "{}", "application/json"}}));
  app.get("/built", [] { return http::text("mine").with_status(404); });
  http::router hooked;
  hooked.on_error([](const xf::error& /*why*/, const http::request& req) -> std::optional<http::response> {
    if (req.path() != "/answered") return std::nullopt;
    return http::text("hook").with_status(404);
  });
  app.mount("/hooked", hooked);

  CHECK(ask("/none").text() == "lost");
  CHECK(ask("/throw").text() == "broken");
  CHECK(ask("/teapot").text() == "no coffee\n");
  CHECK(ask("/built").text() == "mine");
  CHECK(ask("/hooked/answered").text() == "hook");
  CHECK(ask("/hooked/declined").text() == "lost");
  const http::response refused = ask("/", {}, "PUT");
  CHECK(refused.status() == 405);
  CHECK(refused.header("Content-Type") == "application/json");
  CHECK(refused.header("Allow") == "GET, HEAD, OPTIONS");
  CHECK_THROWS_AS(http::error_pages({{200, ""}}), xf::exception);
  CHECK_THROWS_AS(http::error_pages({{404, ""}, {404, ""}}), xf::exception);
}

TEST_CASE_METHOD(routed, "the access log names the user who logged in, as one field") {
  std::vector<std::string> lines;
  const auto keep = [&](std::string_view line) { lines.emplace_back(line); };
  app.use(http::access_log({.write = keep}));
  app.use(http::access_log({.format = http::log_format::json, .write = keep}));
  app.use(http::request_ids());
  app.use(http::bearer_auth({.tokens = {{"Ann \"Lee\"", "token"}}}));

  ask("/", {{"Authorization", "Bearer token"}, {"X-Request-Id", "id"}});
  ask("/", {{"Authorization", "Bearer wrong"}});
  const xfuture<http::response> left = start("/slow", {{"Authorization", "Bearer token"}, {"Host", "shop.test"}});
  left.cancel();
  left.wait();
  const auto count = [&](std::string_view part) {
    return std::ranges::count_if(lines, [&](const std::string& line) { return mentions(line, part); });
  };
  REQUIRE(lines.size() == 6);
  CHECK(count(R"(- - Ann\x20\x22Lee\x22 [)") == 2);
  CHECK(count(R"(,"user":"Ann \"Lee\"","method":"GET",)") == 2);
  CHECK(count(R"("GET / HTTP/1.1" 200 0 "-" "-" )") == 1);
  CHECK(count(R"("request_id":"id")") == 1);
  CHECK(count(R"(,"host":"shop.test","target":"/slow",)") == 1);
  CHECK(count("- - - [") == 1);
}

TEST_CASE("an htpasswd file is read however it was saved") {
  const std::string hash = "$apr1$abcdefgh$" + std::string(22, 'A');
  const std::vector<http::credential> users = http::parse_htpasswd(
      "\xEF\xBB\xBF"
      "ann:" +
      hash + "\r\n\r\n# caf\xE9\r  zoë : " + hash + " :a comment\nann:" + hash);
  REQUIRE(users.size() == 2);
  CHECK(users[0].name == "ann");
  CHECK(users[1].name == "zoë");
  CHECK(users[1].secret == hash);

  const auto refusal = [&](const std::string& line) {
    return refusal_from([&] { http::parse_htpasswd("ann:" + hash + "\r\n" + line); });
  };
  CHECK(refusal("bob:hunter2") == "line 2: the password of bob is in plain text: set it again with htpasswd -B");
  CHECK(refusal("ann:" + hash.substr(0, 36) + 'B') == "line 2: ann has another password on line 1");
  CHECK(mentions(refusal("bob:" + hash.substr(0, 30)), "cut short"));
  CHECK(mentions(refusal("bob:realm:" + std::string(32, 'a')), "htdigest"));
  CHECK(mentions(refusal("zo\xEB:" + hash), "UTF-8"));
  CHECK(mentions(refusal(std::string("b\0o\0", 4)), "UTF-16"));
  CHECK_FALSE(mentions(refusal("bob hunter2"), "hunter2"));
}

TEST_CASE("the cookies with which forward_auth's service renews a session reach the client, and no cache") {
  const xf::loop own;
  const http::server service(
      [](const http::request& req) {
        if (req.header("cookie") == "id=fresh") return http::response(202);
        return http::response(202, {{"Set-Cookie", "id=fresh"}, {"Set-Cookie", "more=1"}}, http::body());
      },
      {.listen = "127.0.0.1:0"});
  http::router app;
  app.use(http::forward_auth({.url = service.urls().front()}));
  app.get("/",
          [] { return http::response(200, {{"Set-Cookie", "own=1"}, {"Cache-Control", "public"}}, http::body()); });
  app.get("/refused", []() -> http::response { throw http::error(409, "no"); });
  const auto answer_to = [&](std::string_view target, std::string_view cookie) {
    return app(http::request("GET", target, {{"Cookie", cookie}})).get();
  };

  CHECK(listing_of(answer_to("/", "id=old").headers()) ==
        "Set-Cookie=id=fresh;Set-Cookie=more=1;Set-Cookie=own=1;Cache-Control=no-store;");
  CHECK(listing_of(answer_to("/", "id=fresh").headers()) == "Set-Cookie=own=1;Cache-Control=public;");
  const http::response refused = answer_to("/refused", "id=old");
  CHECK(refused.status() == 409);
  CHECK(refused.header("set-cookie") == "id=fresh");
  service.shutdown(1ms).get();
}

TEST_CASE("a service that keeps forward_auth waiting is a 502, and cancelling reaches it") {
  xf::log_sink earlier = xf::set_log_sink([](xf::log_level, std::string_view) {});
  const xf::loop own;
  const auto asked = xf::make_promise<void>();
  const auto given_up = xf::make_promise<void>();
  const http::server service(
      [&]() -> xfuture<http::response> {
        asked.promise.resolve();
        co_await xf::settle(xf::sleep(1h));
        given_up.promise.resolve();
        co_return http::response(200);
      },
      {.listen = "127.0.0.1:0"});
  const auto guarded = [&](xf::clock::duration timeout) {
    http::router app;
    app.use(http::forward_auth({.url = service.urls().front(), .timeout = timeout}));
    return app(http::request("GET", "/"));
  };

  const xfuture<http::response> pending = guarded(1h);
  asked.future.get();
  pending.cancel();
  pending.wait();
  CHECK(pending.state() == xf::future_state::cancelled);
  given_up.future.get();
  CHECK(guarded(20ms).get().status() == 502);
  service.shutdown(1ms).get();
  xf::set_log_sink(std::move(earlier));
}

}  // namespace
