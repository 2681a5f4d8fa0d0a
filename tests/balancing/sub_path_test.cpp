// An app that is mounted under a path of which it knows nothing.
#include "tests/balancing/farm.hpp"

namespace xf::http::test {
namespace {

/// The upstream gives back the target, and the field `Give` under the name in `As`.
struct mounted_app {
  explicit mounted_app(proxy_options options, const std::string& base = "", std::string_view mount = "/app") {
    options.upstreams = {"http://127.0.0.1:3000" + base};
    front.mount(mount, proxy(options));
  }

  static response mirror(request asked) {
    return {200,
            {{"Before", "1"}, {asked.header("as").value_or("X"), asked.header("give").value_or("")}},
            std::string(asked.target())};
  }

  std::string rewritten(std::string_view name, std::string_view value, std::string_view target = "/app/x") const {
    const response answer = front(request("GET", target, {{"Host", "shop.test"}, {"As", name}, {"Give", value}})).get();
    CHECK(answer.header("before") == "1");
    return std::string(answer.header(name).value());
  }

  test_loop own;
  net::test_network network;
  server upstream{mirror, {.listen = "127.0.0.1:3000"}};
  router front;
};

using rewrites = std::vector<std::pair<std::string_view, std::string_view>>;

TEST_CASE("without strip_prefix the upstream gets the whole path, byte for byte") {
  const mounted_app app({.strip_prefix = false, .rewrite_location = true}, "/v2", "/t/{tenant}");
  CHECK(who_answers(app.front, 1, "/t/%61/b%2Fc?q=1") == "/v2/t/%61/b%2Fc?q=1");
  CHECK(who_answers(app.front, 1, "/t/a") == "/v2/t/a");
  for (const std::string_view target : {"/t/a/../../x", "/t/../x", "/t/..%2F..%2Fx/y"}) {
    CHECK(app.front(request("GET", target)).get().status() == 400);
  }
  CHECK(app.rewritten("Location", "http://127.0.0.1:3000/v2/t/a/login", "/t/a/x") == "/t/a/login");
}

TEST_CASE("redirects of the upstream's stay under the mount") {
  const mounted_app app({.rewrite_location = true});
  const rewrites cases = {
      {"/login?next=%2F#top", "/app/login?next=%2F#top"}, {"/", "/app/"},
      {"http://127.0.0.1:3000/login", "/app/login"},      {"http://127.0.0.1:3000?q", "/app/?q"},
      {"HTTP://Shop.Test:3000/dir/", "/app/dir/"},        {"https://shop.test/login", "https://shop.test/app/login"},
      {"//shop.test/login", "//shop.test/app/login"}};
  for (const auto& [given, expected] : cases) CHECK(app.rewritten("Location", given) == expected);
  for (const std::string_view other :
       {"login", "../up", "?page=2", "", "https://sso.test/login", "//sso.test/", "http://127.0.0.1:3001/",
        "http://shop.test.evil.test/", "mailto:a@shop.test", "http://shop.test@sso.test/"}) {
    CHECK(app.rewritten("Location", other) == other);
  }
  CHECK(app.rewritten("Content-Location", "/a.json") == "/app/a.json");
  CHECK(app.rewritten("Refresh", "5; URL='/next'") == "5; URL='/app/next'");
  CHECK(app.rewritten("Refresh", "0;url=/next") == "0;url=/app/next");
  CHECK(app.rewritten("Refresh", "30") == "30");
  CHECK(app.rewritten("Set-Cookie", "a=1; Path=/") == "a=1; Path=/");
}

TEST_CASE("the root of an app is asked for with its slash, so that its relative links stay under the mount") {
  const mounted_app app({.rewrite_location = true});
  const response moved = app.front(request("GET", "/app?a=1")).get();
  CHECK(moved.status() == 301);
  CHECK(moved.header("location") == "./app/?a=1");
  CHECK(app.front(request("GET", "/app/")).get().status() == 200);
  CHECK(app.front(request("POST", "/app")).get().status() == 200);
}

TEST_CASE("only what lies below the upstream's own path is rewritten") {
  const mounted_app app({.rewrite_location = true, .rewrite_cookie_path = true}, "/v2/");
  const rewrites links = {{"/v2/a", "/app/a"}, {"/v2", "/app"}, {"/v2?q", "/app?q"}, {"/v20", "/v20"}, {"/a", "/a"}};
  for (const auto& [given, expected] : links) CHECK(app.rewritten("Location", given) == expected);
  const rewrites cookies = {{"a=1; Path=/v2/x", "a=1; Path=/app/x"},
                            {"a=1; Path=/v2/", "a=1; Path=/app"},
                            {"a=1; Path=/", "a=1; Path=/app"},
                            {"a=1; Path=/v20", "a=1; Path=/v20"}};
  for (const auto& [given, expected] : cookies) CHECK(app.rewritten("Set-Cookie", given) == expected);
}

TEST_CASE("cookies of the upstream's are for the mount") {
  const mounted_app app({.rewrite_cookie_path = true});
  const rewrites cases = {{"a=1; Path=/; HttpOnly", "a=1; Path=/app; HttpOnly"},
                          {"a=1;path = /admin/ ;Secure", "a=1; Path=/app/admin/;Secure"},
                          {"Path=/; Max-Age=1", "Path=/; Max-Age=1"},
                          {"a=1; Path=relative", "a=1; Path=relative"},
                          {"__Host-a=1; Path=/; Secure", "__Host-a=1; Path=/; Secure"}};
  for (const auto& [given, expected] : cases) CHECK(app.rewritten("Set-Cookie", given) == expected);
  CHECK(app.rewritten("Location", "/login") == "/login");
}

TEST_CASE("a rewrite leads to no other site, and adds no attribute to a cookie") {
  const proxy_options both{.rewrite_location = true, .rewrite_cookie_path = true};
  SECTION("at the root") {
    const mounted_app app(both, "/v2", "/");
    CHECK(app.rewritten("Location", "/v2//evil.test/") == "/.//evil.test/");
    CHECK(app.rewritten("Location", "http://127.0.0.1:3000/v2/\\evil.test") == "/./\\evil.test");
    CHECK(app.rewritten("Location", "/v2") == "/");
  }
  SECTION("under a parameter") {
    const mounted_app app(both, "", "/{tenant}");
    CHECK(app.rewritten("Set-Cookie", "a=1; Path=/", "/t;Domain=test/x") == "a=1; Path=/t%3BDomain=test");
  }
}

}  // namespace
}  // namespace xf::http::test
