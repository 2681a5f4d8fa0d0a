// Choosing a route by host and by listener.
#include "tests/http/routed.hpp"

namespace {

http::handler saying(std::string word) {
  return [word] { return http::text(word); };
}

struct hosted : routed {
  std::string at(std::string_view host, std::string_view target, std::string_view method = "GET") const {
    const http::response answer = ask(target, {{"Host", host}}, method);
    return answer.status() == 200 ? std::string(answer.text()) : std::to_string(answer.status());
  }
};

TEST_CASE_METHOD(hosted, "an exact host wins over a wildcard, that over none, and only then the longer path") {
  app.mount("/a/b", saying("any"));
  app.mount("/a", saying("wide"), {.hosts = {"*.test"}});
  app.mount("/a", saying("narrow"), {.hosts = {"*.shop.test"}});
  app.mount("/", saying("exact"), {.hosts = {"www.shop.test", "shop.example"}});
  app.mount("/a/b/c", saying("deep"), {.hosts = {"www.shop.test", "eu.shop.test"}});

  CHECK(at("www.shop.test", "/a/b") == "exact");
  CHECK(at("shop.example", "/a/b/c") == "exact");
  CHECK(at("www.shop.test", "/a/b/c") == "deep");
  CHECK(at("eu.shop.test", "/a/b") == "narrow");
  CHECK(at("x.y.shop.test", "/a/b") == "narrow");
  CHECK(at("shop.test", "/a/b") == "wide");
  CHECK(at("myshop.test", "/a/b") == "wide");
  CHECK(at("test", "/a/b") == "any");
  CHECK(at("eu.shop.test", "/") == "home");
  CHECK(at("eu.shop.test", "/none") == "404");
  CHECK(ask("/a/b").text() == "any");
}

TEST_CASE_METHOD(hosted, "every spelling of a host reaches its route, or is refused") {
  app.get("/", saying("own"), {.hosts = {"Admin.Shop.Test.", "bücher.test", "10.0.0.1", "[0:0::A]"}});
  for (const char* host :
       {"admin.shop.test", "ADMIN.shop.test:8443", "admin.shop.test.", "admin.shop.test.:", "xn--bcher-kva.test",
        "10.0.0.1:80", "10.0.0.1.", "[::ffff:10.0.0.1]", "[::a]", "[0000::000A%25eth0]:1"}) {
    CAPTURE(host);
    CHECK(at(host, "/") == "own");
  }
  for (const char* host :
       {"%61dmin.shop.test", "admin.shop.test..", ".admin.shop.test", "admin..shop.test", "admin.shop.test;x", ".",
        "167772161", "0xa.0.0.1", "012.0.0.1", "10.1", "10.0.0.0x1", "[:::]"}) {
    CAPTURE(host);
    CHECK(at(host, "/") == "400");
  }
  CHECK(at("other.test", "http://admin.shop.test/") == "own");
  CHECK(at("admin.shop.test", "http://other.test/") == "home");
}

TEST_CASE_METHOD(hosted, "a router without hosts takes any host") { CHECK(at("%61..b", "/") == "home"); }

TEST_CASE_METHOD(hosted, "the methods of a path are those of every route for its host") {
  app.mount("/", saying("rest"));
  app.put("/thing", saying("put"), {.hosts = {"a.test"}});
  app.post("/teapot", saying("post"), {.hosts = {"a.test"}});
  CHECK(at("a.test", "/thing") == "405");
  CHECK(at("b.test", "/thing") == "rest");
  CHECK(start("/teapot", {{"Host", "a.test"}}).state() == xf::future_state::failed);
  const http::response refused = ask("/teapot", {{"Host", "a.test"}}, "PUT");
  CHECK(refused.header("Allow") == "GET, HEAD, OPTIONS, POST");
}

TEST_CASE_METHOD(hosted, "no spelling of a path passes the guard of one host by way of a route for all") {
  http::router guarded;
  guarded.use(http::basic_auth({.users = {{"ann", "secret"}}}));
  guarded.mount("/", saying("secret"));
  app.mount("/private", guarded, {.hosts = {"*.shop.test"}});
  app.mount("/", http::proxy({.upstreams = {"unix:/nonexistent/app.sock"}}));
  CHECK(at("a.shop.test", "/private/x") == "401");
  for (const char* path : {"//private/x", "/x/../private/x", "/PRIVATE/x", "/private%2Fx", "/private;a/x"}) {
    CAPTURE(path);
    CHECK(at("A.shop.test.", path) == "400");
  }
}

TEST_CASE_METHOD(hosted, "a bad or conflicting host is refused, and adds no route") {
  for (const char* host : {"", "*", "*.", "a.*.test", "*shop.test", "https://shop.test", "shop.test:443", "::1", "a b",
                           ".shop.test", "a..b", "*.10.0.0.1", "1.2.3"}) {
    CAPTURE(host);
    CHECK_THROWS_AS(app.get("/x", saying(""), {.hosts = {host}}), xf::exception);
  }
  app.get("/x", saying("b"), {.hosts = {"b.test", "B.test"}});
  CHECK_THROWS_AS(app.get("/x", saying("a"), {.hosts = {"a.test", "b.test."}}), xf::exception);
  CHECK(at("a.test", "/x") == "404");
  app.get("/y", saying(""), {.listeners = {"a", "b"}});
  CHECK_THROWS_AS(app.get("/y", saying(""), {.listeners = {"c", "b"}}), xf::exception);
}

TEST_CASE_METHOD(hosted, "each of a thousand hosts has its own route") {
  const auto name = [](int number) { return "site" + std::to_string(number) + ".test"; };
  for (int number = 0; number < 1000; ++number) app.mount("/", saying(name(number)), {.hosts = {name(number)}});
  int right = 0;
  for (int number = 0; number < 1000; ++number) right += at(name(number), "/x") == name(number) ? 1 : 0;
  CHECK(right == 1000);
}

TEST_CASE("a route that names the listener wins after the host and the path") {
  const xf::loop own;
  http::router app;
  app.mount("/", [](const http::request& req) { return http::text("on " + std::string(req.listener())); });
  app.any("/both", saying("named"), {.listeners = {"private"}});
  app.get("/both", saying("plain"));
  app.get("/metrics", saying("metrics"), {.listeners = {"private"}});
  app.mount("/a", saying("short"), {.listeners = {"private"}});
  app.mount("/a/b", saying("long"));
  const xf::tls::server_context security = xf::tls::server_context::self_signed();
  const http::server server(app, {.listeners = {{.address = "127.0.0.1:0"},
                                                {.address = "127.0.0.1:0", .name = "private"},
                                                {.address = "127.0.0.1:0", .tls = security, .name = "public"}}});
  const http::client client(
      {.tls = xf::tls::client_context(xf::tls::client_options{.ca_pem = security.certificate_pem()}), .proxy = ""});
  const auto at = [&](std::size_t listener, const char* path) {
    return client.get(server.urls()[listener] + path).get().text();
  };

  CHECK(at(0, "/metrics") == "on ");
  CHECK(at(1, "/metrics") == "metrics");
  CHECK(at(2, "/metrics") == "on public");
  CHECK(at(1, "/both") == "named");
  CHECK(at(2, "/both") == "plain");
  CHECK(at(1, "/a/x") == "short");
  CHECK(at(1, "/a/b") == "long");
  CHECK(at(2, "/a/x") == "on public");
}

}  // namespace
