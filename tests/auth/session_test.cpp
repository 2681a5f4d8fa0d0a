#include "api/src/auth/session_cipher.hpp"
#include "tests/auth/fixtures.hpp"

namespace xf::api::test {
namespace {

struct account {
  std::string name;
  int visits;
};

struct session_site {
  explicit session_site(const session_options& options = {.keys = {some_secret}}) {
    app.use(sessions<account>(options));
    app.post("/login/{name}", [this](path<std::string> name, session<account> own) {
      own.set({*name, 1});
      kept = own;
      if (*name == "banned") throw http::error(403);
    });
    app.post("/logout", [](session<account> own) {
      own.clear();
      return own->name;
    });
    app.get("/me", [](session<account> own) { return own->name; });
    app.get("/visits", [](local<account> who) { return who->visits; });
  }

  http::response ask(std::string_view method, std::string_view target, http::headers fields = {}) const {
    return app(http::request(method, target, std::move(fields))).get();
  }
  /// The new cookie's name and value.
  std::string log_in(const std::string& name = "ann") const {
    const http::response answer = ask("POST", "/login/" + name);
    const std::string_view line = answer.header("set-cookie").value_or("");
    return std::string(line.substr(0, line.find(';')));
  }
  std::string name_in(const std::string& cookie) const {
    const http::response answer = ask("GET", "/me", {{"Cookie", cookie}});
    return answer.status() == 200 ? from_json<std::string>(answer.text()) : std::to_string(answer.status());
  }

  router app{{.title = "Notes", .version = "1"}};
  std::optional<session<account>> kept;
};

TEST_CASE("a client logs in, is known, and logs out") {
  const session_site site;
  const http::test_client browser(site.app, {.client = {.cookies = http::cookie_jar()}});
  const http::response stranger = browser.get("/me").get();
  CHECK(stranger.status() == 401);
  CHECK(stranger.header("content-type") == "application/problem+json");
  CHECK(stranger.header("www-authenticate") == R"(Cookie cookie-name="__Host-session")");

  const http::response welcome = browser.post("/login/ann", "").get();
  CHECK(welcome.status() == 204);
  CHECK(welcome.header("set-cookie")->ends_with("; Path=/; Max-Age=604800; Secure; HttpOnly; SameSite=Lax"));
  CHECK(welcome.header("cache-control") == "no-store");

  const http::response known = browser.get("/me").get();
  CHECK(known.text() == R"("ann")");
  CHECK(known.header("vary") == "Cookie");
  CHECK_FALSE(known.header("set-cookie"));

  // A login that fails changes nothing, and a logout that fails still counts.
  CHECK(browser.post("/login/banned", "").get().status() == 403);
  CHECK(browser.get("/me").get().text() == R"("ann")");
  CHECK(browser.post("/logout", "").get().status() == 401);
  CHECK(browser.get("/me").get().status() == 401);
  CHECK_THROWS_WITH(site.kept->clear(), "change a session: its request has been answered");
}

TEST_CASE("a route that needs a login says so, and refuses a stranger before it looks at the body") {
  session_site site;
  site.app.put("/visits", [](body<int> count, logged_in<account> own) { return own->visits + *count; });
  const http::test_client browser(site.app, {.client = {.cookies = http::cookie_jar()}});
  CHECK(browser.put("/visits", "{}").get().status() == 401);
  browser.post("/login/ann", "").get();
  CHECK(browser.put("/visits", "{}").get().status() == 422);
  CHECK(browser.put("/visits", "2").get().text() == "3");

  const std::string document = site.app.document();
  const auto operation = [&](std::string_view id) {
    const std::size_t start = document.find(id);
    return document.substr(start, document.find("operationId", start) - start);
  };
  CHECK(has(operation("put_visits"), R"("security":[{"session":[]}])"));
  CHECK(has(operation("put_visits"), R"("403")"));
  CHECK(has(operation("get_me"), R"("security":[{"session":[]},{}])"));
  CHECK_FALSE(has(operation("get_me"), R"("403")"));
}

TEST_CASE("a login that fails does not count, even if an error hook answers it with a redirect") {
  const test_loop loop;
  session_site site;
  site.app.post("/login/refused", [](session<account> own) -> http::response {
    own.set({"refused", 1});
    return http::error(401);
  });
  site.app.on_error([](const error& /*why*/) { return http::response(303).with_header("Location", "/login"); });
  for (const char* target : {"/login/banned", "/login/refused"}) {
    const http::response answer = site.ask("POST", target);
    CHECK(answer.status() == 303);
    CHECK_FALSE(answer.header("set-cookie"));
  }
  CHECK(site.name_in(site.log_in()) == "ann");
}

TEST_CASE("a cookie of version 1 is still read") {
  const test_loop loop;
  const session_site site({.keys = {some_secret}, .lifetime = std::chrono::years(100), .required = true});
  const std::string cookie =
      "__Host-session="
      "AQABAgMEBQYHCAkKCwwNDg86_wUIWhZp1EyBnMAeTiNS21RjEQLPJnAith9ZSrx4U3QulZsfzkWzykC-0DhrFKqxGdRVGMsJ20M";
  CHECK(site.name_in(cookie) == "ann");
  CHECK(site.ask("GET", "/visits", {{"Cookie", cookie}}).text() == "3");
  const http::response without = site.ask("GET", "/visits");
  CHECK(without.status() == 401);
  CHECK(without.header("content-type") == "application/problem+json");
}

TEST_CASE("a cookie hides its value, and one that is changed, cut or renamed is no session") {
  const test_loop loop;
  const session_site site;
  const std::string cookie = site.log_in("a-name-to-look-for");
  const std::string value = cookie.substr(cookie.find('=') + 1);
  REQUIRE(site.name_in(cookie) == "a-name-to-look-for");
  CHECK(cookie != site.log_in("a-name-to-look-for"));
  CHECK_FALSE(has(http::from_base64url(value).value(), "a-name-to-look-for"));
  for (std::size_t at = cookie.find('=') + 1; at < cookie.size(); ++at) {
    std::string changed = cookie;
    changed[at] = changed[at] == 'A' ? 'B' : 'A';
    CHECK(site.name_in(changed) == "401");
    CHECK(site.name_in(cookie.substr(0, at)) == "401");
  }
  CHECK(session_site({.keys = {some_secret}, .cookie = "admin"}).name_in("admin=" + value) == "401");
}

TEST_CASE("a session ends with its own lifetime, with a shorter one, and with its type") {
  const test_loop loop;
  const session_site site({.keys = {some_secret}, .lifetime = 1h});
  const auto name_with = [&](int issued, int expires, const std::string& content = R"({"name":"ann","visits":1})") {
    const std::int64_t now = std::time(nullptr);
    return site.name_in("__Host-session=" +
                        detail::seal_cookie({now + issued, now + expires, content}, "__Host-session", some_secret));
  };
  CHECK(name_with(-3000, 600) == "ann");
  CHECK(name_with(-10, 0) == "401");
  CHECK(name_with(-3600, 600) == "401");
  CHECK(name_with(0, 600, R"({"name":"ann"})") == "401");
}

TEST_CASE("the first key seals, and every key opens") {
  const test_loop loop;
  const session_site before({.keys = {some_secret}});
  const session_site during({.keys = {other_secret, some_secret}});
  const session_site after({.keys = {other_secret}});
  CHECK(during.name_in(before.log_in()) == "ann");
  CHECK(after.name_in(during.log_in()) == "ann");
  CHECK(after.name_in(before.log_in()) == "401");
}

TEST_CASE("a session that a browser would drop is an error") {
  const collected_log logged;
  const test_loop loop;
  const session_site site;
  CHECK(site.name_in(site.log_in(std::string(2980, 'x'))).size() == 2980);
  CHECK(site.ask("POST", "/login/" + std::string(3000, 'x')).status() == 500);
  CHECK(site.log_in(std::string(3000, 'x')).empty());
}

TEST_CASE("a page of another site may read, and may not change state") {
  const test_loop loop;
  session_site site({.keys = {some_secret}, .trusted_origins = {"https://App.example:443"}});
  struct row {
    const char* fetch_site;
    const char* origin;
    int status;
  };
  for (const row& each : std::vector<row>{{nullptr, nullptr, 204},
                                          {"same-origin", "https://behind.a.proxy", 204},
                                          {"none", nullptr, 204},
                                          {"cross-site", "https://app.example", 204},
                                          {nullptr, "https://app.example", 204},
                                          {nullptr, "https://notes.example", 204},
                                          {nullptr, "http://notes.example", 204},
                                          {"cross-site", nullptr, 403},
                                          {"cross-site", "http://notes.example", 403},
                                          {"same-site", "https://blog.notes.example", 403},
                                          {nullptr, "https://notes.example:8443", 403},
                                          {nullptr, "https://notes.example.evil", 403},
                                          {nullptr, "http://app.example", 403},
                                          {nullptr, "null", 403}}) {
    http::headers fields = {{"Host", "notes.example"}};
    if (each.fetch_site != nullptr) fields.add("Sec-Fetch-Site", each.fetch_site);
    if (each.origin != nullptr) fields.add("Origin", each.origin);
    CAPTURE(each.fetch_site, each.origin);
    CHECK(site.ask("POST", "/login/ann", fields).status() == each.status);
    CHECK(site.ask("GET", "/me", fields).status() == 401);
  }

  http::request over_tls("POST", "/login/ann", {{"Origin", "http://notes.example"}});
  over_tls.set(http::origin{.secure = true, .host = "notes.example"});
  CHECK(site.app(std::move(over_tls)).get().status() == 403);

  const http::test_client browser(site.app);
  const http::headers upgrade = {
      {"Connection", "Upgrade"}, {"Upgrade", "websocket"}, {"Origin", "https://evil.example"}};
  CHECK(browser.get("/me", {.headers = upgrade}).get().status() == 403);
}

TEST_CASE("sessions refuse bad options by name") {
  const auto complaint = [](const session_options& options) {
    return complaint_of([&] { sessions<account>(options); });
  };
  CHECK(has(complaint({}), "keys"));
  CHECK(has(complaint({.keys = {some_secret, "short"}}), "32 bytes"));
  CHECK(has(complaint({.keys = {some_secret}, .lifetime = 0s}), "lifetime"));
  CHECK(has(complaint({.keys = {some_secret}, .trusted_origins = {"https://app.example/"}}), "not an origin"));
  CHECK(has(complaint({.keys = {some_secret}, .cookie = "__Host-a", .secure = false}), "__Host-"));
  router shared;
  shared.use(sessions<account>({.keys = {some_secret}, .domain = "notes.example"})).get("/", [] { return 1; });
  CHECK(has(shared.document(), R"("in":"cookie","name":"session")"));
}

}  // namespace
}  // namespace xf::api::test
