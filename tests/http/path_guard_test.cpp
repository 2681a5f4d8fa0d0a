// No spelling of a path takes a request past middleware to an upstream.
#include "tests/http/site.hpp"

namespace xf::http::test {
namespace {

response show_target(const request& req) { return text(std::string(req.target())); }

router locked(const handler& target, std::string_view pattern = "") {
  router guarded;
  guarded.use(
      [](request req, next rest) { return req.header("key") ? rest(std::move(req)) : resolved(response(401)); });
  return pattern.empty() ? guarded.mount("/", target) : guarded.any(pattern, target);
}

/// The upstream answers with the target that it got.
struct guarded_site {
  template <class Routes>
  explicit guarded_site(Routes routes)
      : upstream(protocol::http1, show_target),
        front(protocol::http1, routes(proxy({.upstreams = upstream.server->urls()}))) {}

  void check_refused(std::initializer_list<std::string> targets) const {
    for (const std::string& target : targets) {
      CAPTURE(target);
      CHECK(front.get(target).status == 400);
    }
  }
  void check_passed(const std::string& mount, std::initializer_list<std::string> targets) const {
    for (const std::string& target : targets) CHECK(front.get(mount + target).summary() == "200 " + target);
  }

  site upstream;
  site front;
};

router open_and_private(const handler& forward) {
  router app;
  app.mount("/app", forward).mount("/app/private", locked(forward));
  app.mount("/app/Büro", locked(forward)).any("/app/a/status", locked(forward, "/app/a/status"));
  app.mount("/app/private/logo", forward).get("/app/own", [] { return text("own"); });
  return app;
}

TEST_CASE("a path that an upstream could read as a guarded one is refused") {
  const guarded_site both(open_and_private);
  CHECK(both.front.get("/app/private/s").status == 401);
  CHECK(both.front.get("/app/%70rivate/s").status == 401);
  both.check_refused(
      {"/app/open/../private/s", "/app/open/%2e%2e/private/s", "/app/open/.%2E/private/s", "/app//private/s",
       "/app/./private/s", "/app/private%2fs", "/app/private%2F", "/app/private%252fs", "/app/%2570rivate/s",
       "/app/private\\s", "/app/private%5Cs", "/app/private%255cs", "/app/private;x/s", "/app/private%3bx/s",
       "/app/;x/private/s", "/app/x/..;/private/s", "/app/PRIVATE/s", "/app/%50rivate", "/app//Private;a%2fs",
       "/app/pr%C4%B1vate/s", "/app/B%C3%9CRO/s", "/app/a//status", "/app/a/STATUS", "/app/a/status;x",
       // The order of the steps matters to each of these.
       "/app/a%2Fb/%2e%2e/private/s", "/app/x//../private/s", "http://a/app//private/s", "/app/private/logo/../s"});
}

TEST_CASE("a path that could lead out of its mount is refused") {
  const guarded_site both(open_and_private);
  both.check_refused({"/app/..", "/app/../x", "/app/a/../../x", "/app/..%2fx", "/app/%252e%252e/x", "/app/..\\x",
                      "/app/a//../../x", "/app/..;a/x"});
}

TEST_CASE("every other path goes on byte for byte") {
  const guarded_site both(open_and_private);
  both.check_passed("/app", {"/a%2Fb", "/repo/group%2fprivate/s", "/a//b", "/a/./b", "/a/../b", "/a;b=c/d", "/a%5Cb",
                             "/100%25", "/%25zz%2500", "/privates", "/x/private/s", "/x?/../private/s", "/OWN", "//own",
                             "/to/https%3A%2F%2Fa.test%2F%2Fb%2520c%3Fd%3D..%252F;v=1", "/%ff%2f", "/..a/b../..."});
  both.check_passed("/app/private/logo", {"/a%2Fb", "/A"});
  // Whoever has passed the guard may spell as they like below it.
  CHECK(both.front.call({.target = "/app/private//LOGO/a", .fields = {{"Key", "1"}}}).summary() == "200 //LOGO/a");
}

TEST_CASE("guards hold across nested routers, wrappers, methods and patterns") {
  const guarded_site both([](const handler& forward) {
    router inner;
    inner.mount("/admin", locked(forward)).mount("/", forward);
    router app;
    app.mount("/", [forward](request req) { return forward(std::move(req)); });
    app.mount("/Shop", inner);
    app.any("/users/{id}/public/{rest...}", forward);
    app.any("/files/{rest...}", locked(forward));
    app.get("/notes/{rest...}", forward).post("/notes/{rest...}", locked(forward));
    return app;
  });
  both.check_refused({"//Shop/admin", "/shop/ADMIN/x", "/Shop/Admin", "/Shop//admin", "/users/1/public/../private",
                      "/users/../public/a", "/users/..%2f/public/a"});
  both.check_passed("", {"/shop/cart", "//Shop/cart", "/users/a%2Fb/public/x/../y", "/notes/a//b", "/NOTES/a"});
  CHECK(both.front.post("/NOTES/a", "").status == 400);
  CHECK(both.front.call({.target = "/files/../x", .fields = {{"Key", "1"}}}).status == 400);
}

TEST_CASE("middleware that is added after its router was mounted guards too") {
  const guarded_site both([](const handler& forward) {
    router inner;
    router app;
    app.mount("/", forward).mount("/admin", inner);
    inner.use([](const request&, const next&) { return response(401); });
    return app;
  });
  both.check_refused({"//admin/x"});
}

TEST_CASE("a handler that is no proxy and no folder gets any path") {
  const guarded_site both([](const handler& forward) {
    router app;
    app.mount("/private", locked(forward));
    return app.mount("/", show_target);
  });
  both.check_passed("", {"//private/s", "/../x", "/PRIVATE"});
}

TEST_CASE("a path with very many readings is refused") {
  const guarded_site both(open_and_private);
  std::string nested = "/app/a%";
  for (int depth = 0; depth < 200; ++depth) nested += "25";
  both.check_refused({nested});
}

TEST_CASE("a refused upstream's password is not shown") {
  for (const char* const target : {"ann:secret@a.test:80", "htp://ann:secret@a.test"}) {
    try {
      proxy({.upstreams = {target}});
      FAIL("it was taken");
    } catch (const exception& failure) {
      CHECK(contains(failure.what(), "a.test"));
      CHECK_FALSE(contains(failure.what(), "secret"));
    }
  }
}

}  // namespace
}  // namespace xf::http::test
