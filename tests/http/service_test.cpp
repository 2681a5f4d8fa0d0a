// The router, middleware, requests, bodies and JSON, called directly with no server.
#include <map>

#include <xfuture/http/json.hpp>

#include "tests/http/site.hpp"

namespace xf::http::test {
namespace {

using namespace std::string_view_literals;
using piece = std::optional<bytes>;

struct note {
  std::string title;
  int stars = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(note, title, stars)

struct shelf {
  std::vector<std::string> tags;
  std::map<std::string, int> counts;
  std::vector<note> notes;
  int age = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(shelf, tags, counts, notes, age)

handler says(const char* words) {
  return [words] { return text(words); };
}

response describe(request req) {
  return text(std::string(req.route()) + ' ' + std::string(req.mount_path()) + ' ' + std::string(req.path()));
}

// The body of a 200, and otherwise the status with any Allow, or what was thrown.
std::string ask(const handler& app, std::string_view method, std::string_view target, body content = {}) {
  try {
    const response given = app(request(method, target, {}, std::move(content))).get();
    if (given.status() == 200) return std::string(given.text());
    const std::optional<std::string_view> allowed = given.header("allow");
    return std::to_string(given.status()) + (allowed ? ' ' + std::string(*allowed) : "");
  } catch (const exception& thrown) {
    return std::to_string(thrown.error().code().value()) + ' ' + thrown.what();
  }
}

std::string get(const handler& app, std::string_view target) { return ask(app, "GET", target); }

auto tracing(strings& trace, const char* name) {
  return [&trace, name](request req, next rest) -> xfuture<response> {
    trace.push_back(name + (':' + std::string(req.path())));
    response given = co_await rest(std::move(req));
    trace.push_back(name + (':' + std::to_string(given.status())));
    co_return given;
  };
}

TEST_CASE("a literal wins over a parameter, and that over the rest, in any order of adding") {
  strings patterns = {"/a/b", "/a/{rest...}", "/a/{x}", "/{x}/b/c"};
  do {
    router app;
    for (const std::string& each : patterns) app.get(each, [](request req) { return text(req.route()); });
    REQUIRE(get(app, "/a/b") == "/a/b");
    REQUIRE(get(app, "/a/%62") == "/a/b");
    REQUIRE(get(app, "/a/z?b") == "/a/{x}");
    REQUIRE(get(app, "/a/b%2Fc") == "/a/{x}");
    REQUIRE(get(app, "/a/") == "/a/{rest...}");
    REQUIRE(get(app, "/a/b/c") == "/a/{rest...}");
    REQUIRE(get(app, "/z/b/c") == "/{x}/b/c");
    for (const char* missing : {"/", "/a", "/A/b", "//b/c", "/z/b/c/"}) REQUIRE(get(app, missing) == "404");
  } while (std::ranges::next_permutation(patterns).found);
}

TEST_CASE("the router answers 405, HEAD and OPTIONS itself, unless a route does") {
  router app;
  app.get("/notes/new", says("form")).put("/notes/{id}", says("put")).del("/notes/{id}", says("deleted"));
  app.patch("/only", says("patched"));
  app.any("/any", says("any")).get("/any", says("get"));
  app.get("/own", says("get")).route("HEAD", "/own", says("head")).route("OPTIONS", "/own", says("options"));

  CHECK(ask(app, "POST", "/notes/new") == "405 DELETE, GET, HEAD, OPTIONS, PUT");
  CHECK(ask(app, "PUT", "/notes/new") == "put");
  CHECK(ask(app, "HEAD", "/notes/new") == "form");
  CHECK(ask(app, "HEAD", "/only") == "405 OPTIONS, PATCH");
  CHECK(ask(app, "patch", "/only") == "405 OPTIONS, PATCH");
  CHECK(ask(app, "OPTIONS", "/only") == "204 OPTIONS, PATCH");
  CHECK(ask(app, "OPTIONS", "/nowhere") == "404");
  CHECK(ask(app, "OPTIONS", "*") == "204");
  CHECK(ask(app, "BREW", "/any") == "any");
  CHECK(ask(app, "HEAD", "/any") == "get");
  CHECK(ask(app, "HEAD", "/own") == "head");
  CHECK(ask(app, "OPTIONS", "/own") == "options");
}

TEST_CASE("a route that is malformed or conflicts is refused when it is added") {
  router app;
  app.get("/a/{x}", says("first")).get("/b/{rest...}", says("")).any("/c", says("")).mount("/d", says(""));
  for (const char* pattern :
       {"/a/{y}", "/b/{other...}", "", "a", "/a?b", "/{}", "/x{y}", "/{x}/{x}", "/{rest...}/a", "/{x"}) {
    CAPTURE(pattern);
    CHECK(thrown_kind([&] { app.get(pattern, says("second")); }) == "argument");
  }
  CHECK_THROWS_WITH(app.get("/a/{y}", says("")), "add GET /a/{y}: it conflicts with GET /a/{x}");
  CHECK(thrown_kind([&] { app.any("/c", says("")); }) == "argument");
  CHECK(thrown_kind([&] { app.mount("/d/", says("")); }) == "argument");
  CHECK(thrown_kind([&] { app.mount("/e/{rest...}", says("")); }) == "argument");
  CHECK(thrown_kind([&] { app.mount("/self", app); }) == "argument");
  CHECK(thrown_kind([&] { app.route("G T", "/e", says("")); }) == "argument");
  CHECK(thrown_kind([&] { app.get("/e", says(""), {.body_timeout = 0s}); }) == "argument");
  CHECK(thrown_kind([&] { app.get("/e", std::function<response()>()); }) == "argument");
  CHECK(thrown_kind([&] { app.use(std::function<response(request, next)>()); }) == "argument");
  CHECK(get(app, "/a/1") == "first");
}

TEST_CASE("a mount drops its prefix, and takes what no route does") {
  router notes;
  notes.get("/", describe).get("/{id}", describe);
  notes.get("/{id}/owner", [](request req) { return text(req.param("user") + '/' + req.param("id")); });
  router api;
  api.mount("/{user}/notes/", notes);
  router app;
  app.mount("/api", api).mount("/", describe).get("/api/status", says("up"));

  CHECK(get(app, "/api/ann/notes/7") == "/api/{user}/notes/{id} /api/ann/notes /7");
  CHECK(get(app, "/%61pi/a%20b/notes/c%20d") == "/api/{user}/notes/{id} /api/a b/notes /c d");
  CHECK(get(app, "/api/ann/notes") == "/api/{user}/notes/ /api/ann/notes /");
  CHECK(get(app, "/api/ann/notes/7/owner") == "ann/7");
  CHECK(get(app, "/api/status") == "up");
  CHECK(ask(app, "POST", "/api/status") == "405 GET, HEAD, OPTIONS");
  CHECK(ask(app, "POST", "/api/ann/notes/7") == "405 GET, HEAD, OPTIONS");
  CHECK(get(app, "/api/other") == "404");
  CHECK(get(app, "/apis/x") == "/  /apis/x");
}

TEST_CASE("middleware runs in the order it was added, also for a 404, and only under its own router") {
  strings trace;
  router inner;
  inner.get("/x", says("x")).use(tracing(trace, "inner"));
  router app;
  app.use(tracing(trace, "first")).mount("/in", inner).use(tracing(trace, "second"));

  CHECK(get(app, "/in/x") == "x");
  CHECK(std::exchange(trace, {}) ==
        strings{"first:/in/x", "second:/in/x", "inner:/x", "inner:200", "second:200", "first:200"});
  CHECK(get(app, "/out") == "404");
  CHECK(std::exchange(trace, {}) == strings{"first:/out", "second:/out", "second:404", "first:404"});
  CHECK(get(app, "/in/y") == "404");
  CHECK(trace.at(3) == "inner:404");
}

TEST_CASE("middleware sees the route, and can answer for it, pass it values and catch its failure") {
  struct user {
    std::unique_ptr<std::string> name;
  };
  router app;
  app.use([](request req, next rest) -> xfuture<response> {
    const std::string route(req.route());
    result<response> given = co_await settle(rest(std::move(req)));
    if (!given) co_return text(route + " failed: " + std::string(to_string(given.error().kind())));
    co_return std::move(given).value();
  });
  app.use([](request req, const next& rest) {
    if (req.query("deny")) return resolved(response(401));
    req.set(1);
    if (const auto name = req.query("name")) req.set(user{std::make_unique<std::string>(*name)});
    req.set(2);
    return rest(std::move(req));
  });
  app.get("/{any}", [](request req) {
    return text(*req.get<user>().name + std::to_string(req.get<int>()) + (req.find<long>() != nullptr ? "?" : ""));
  });
  CHECK(get(app, "/x?name=ann") == "ann2");
  CHECK(get(app, "/x?deny") == "401");
  CHECK(get(app, "/x") == "/{any} failed: state");
}

TEST_CASE("a pending answer keeps its router alive, and passes a cancel down") {
  const loop own;
  journal events;
  xfuture<response> pending_answer;
  {
    router app;
    app.use([](request req, next rest) { return rest(std::move(req)); });
    app.get("/", [&events, kept = on_destruction([&] { events.put("destroyed"); })]() -> xfuture<response> {
      co_await wait_for_cancel(events);
      co_return response();
    });
    pending_answer = app(request("GET", "/"));
  }
  CHECK(events.take() == "waiting");
  CHECK(events.empty());
  pending_answer.cancel();
  CHECK(ending_of(pending_answer) == cancelled);
  CHECK(events.take() == "cancelled");
  CHECK(events.take() == "destroyed");
}

TEST_CASE("a parameter has the type that is asked for, or is a 400 that names it") {
  router app;
  app.get("/int/{id}", [](request req) { return json(req.param<std::int8_t>("id")); });
  app.get("/size/{n}", [](request req) { return json(req.param<std::uint64_t>("n")); });
  app.get("/real/{x}", [](request req) { return json(req.param<float>("x")); });
  app.get("/rest/{path...}", [](request req) { return text(req.param("path")); });
  app.get("/typo/{id}", [](request req) { return text(req.param("di")); });
  app.get("/flag", [](request req) { return json(req.query<bool>("on").value_or(false)); });

  CHECK(get(app, "/int/-128") == "-128");
  for (const std::string bad : {"128", "1x", "+1", "%201", "1.0"}) {
    CHECK(get(app, "/int/" + bad) == "400 the path parameter \"id\" is not a whole number from -128 to 127");
  }
  CHECK(get(app, "/size/18446744073709551615") == "18446744073709551615");
  CHECK(get(app, "/real/-2.5") == "-2.5");
  for (const char* bad : {"/size/18446744073709551616", "/size/-1", "/real/nan", "/real/1e39"}) {
    CHECK(get(app, bad).starts_with("400 "));
  }
  CHECK(get(app, "/rest/a+b/c%20d/") == "a+b/c d/");
  CHECK(contains(get(app, "/typo/1"), "\"/typo/{id}\" has no {di}"));
  CHECK(get(app, "/flag?o%6e=1&on=0") == "true");
  CHECK(get(app, "/flag") == "false");
  CHECK(get(app, "/flag?on=yes") == "400 the query parameter \"on\" is not true, false, 1 or 0");
}

TEST_CASE("a request's views survive a move, and one that was moved from says so") {
  request first("GET", "http://b:81/a%20b?q", {{"Host", "a"}, {"Cookie", "x=1; y=\"2\""}});
  const std::string_view path = first.path();
  const request second = std::move(first);
  CHECK(path == "/a b");
  CHECK(second.host() == "b:81");
  CHECK(second.cookie("y") == "2");
  CHECK_FALSE(second.cookie("z"));
  CHECK(second.route().empty());
  CHECK_FALSE(second.tls());
  CHECK(thrown_kind([&] { first.path(); }) == "state");
}

TEST_CASE("malformed messages cannot be made") {
  for (const auto& [method, target] :
       field_list{{"G T", "/"}, {"GET", ""}, {"GET", "a"}, {"GET", "/a b"}, {"GET", "/\r\n"}, {"GET", "/%0"}}) {
    CHECK_THROWS_AS(request(method, target), exception);
  }
  CHECK(thrown_kind([] { static_cast<void>(response(99)); }) == "argument");
  CHECK(thrown_kind([] { response().set_status(1000); }) == "argument");
  CHECK(thrown_kind([] { static_cast<void>(error(200)); }) == "argument");
  for (const std::string_view bad : {"a\rb"sv, "a\nb"sv, "a\0b"sv}) {
    CHECK(thrown_kind([&] { response().with_header("Set-Cookie", bad); }) == "argument");
  }
  CHECK(thrown_kind([] { body::from_reader({}); }) == "argument");
  CHECK(thrown_kind([] { body::from_writer({}); }) == "argument");
  CHECK(thrown_kind([] { response(200, body::from_reader([] { return resolved(piece()); })).text(); }) == "state");
}

TEST_CASE("on_finished callbacks of a dropped response each run once, the latest first") {
  const captured_log log;
  strings calls;
  {
    response first;
    first.on_finished([&](const send_report& report) { calls.emplace_back(report.failure ? "unsent" : "sent"); });
    first.on_finished([&](const send_report&) {
      calls.emplace_back("later");
      throw std::runtime_error("bad callback");
    });
    const response second = std::move(first);
  }
  CHECK(calls == strings{"later", "unsent"});
  CHECK(contains(log.lines.at(0), "bad callback"));
}

TEST_CASE("each kind of body is read once, within a limit") {
  const loop own;
  const auto make = [kind = GENERATE(0, 1, 2)]() -> body {
    if (kind == 0) return "abcd";
    if (kind == 1) return body::from_reader([left = 2]() mutable { return resolved(left-- == 0 ? piece() : "ab"); });
    return body::from_writer([](body_writer out) { return out.write("abcd"); });
  };
  body content = make();
  CHECK(content.read_all(4).get().size() == 4);
  CHECK_FALSE(content.read().get());
  CHECK_FALSE(content.read().get());
  CHECK(error_kind_of(make().read_all(3)) == "range");
}

TEST_CASE("a second read is refused while the first waits, and cancelling that loses nothing") {
  const loop own;
  const auto arrival = make_promise<void>();
  const auto next = [&]() -> xfuture<piece> {
    co_await observe(arrival.future);
    co_return "a";
  };
  const auto produce = [&](body_writer out) -> xfuture<void> { co_await out.write(*co_await next()); };
  body content = GENERATE(true, false) ? body::from_reader(next, 3) : body::from_writer(produce, 3);

  const xfuture<piece> first = content.read();
  const xfuture<piece> second = content.read();
  CHECK(second.done());
  first.cancel();
  CHECK(ending_of(first) == cancelled);
  arrival.promise.resolve();
  CHECK(error_kind_of(second) == "state");
  CHECK(content.read().get() == "a");
  CHECK(content.size() == 2);
}

TEST_CASE("a writer waits for its reader, and is cancelled when the body is dropped") {
  const loop own;
  std::optional<body_writer> out;
  const auto production = make_promise<void>();
  body content = body::from_writer([&](body_writer given) {
    out = given;
    return production.future;
  });
  CHECK_FALSE(out);
  const xfuture<piece> first = content.read();
  out->write("a").get();
  CHECK(first.get() == "a");

  const xfuture<void> large = out->write(std::string(100'000, 'x'));
  CHECK_FALSE(large.done());
  CHECK(error_kind_of(out->write("b")) == "state");

  SECTION("read") {
    CHECK(content.read().get()->size() == 100'000);
    CHECK(large.state() == future_state::resolved);
    out->write("c").get();
    out->abort();
    CHECK(error_kind_of(out->write("d")) == "state");
    CHECK(content.read().get() == "c");
    CHECK(error_kind_of(content.read()) == "closed");
  }
  SECTION("dropped") {
    content = body();
    CHECK(large.state() == cancelled);
    CHECK(production.promise.token().requested());
    CHECK(out->write("c").state() == cancelled);
  }
}

TEST_CASE("a body carries bytes from one thread to another in order, though reads are cancelled") {
  const std::string expected = pattern(400'000);
  std::jthread writer;
  body content = body::from_writer([&](body_writer out) {
    auto [promise, future] = make_promise<void>();
    writer = std::jthread([&expected, out, done = promise] {
      for (std::size_t at = 0, size = 1; at < expected.size(); at += size) {
        size = 1 + (at % 501);
        out.write(expected.substr(at, size)).get();
      }
      done.resolve();
    });
    return future;
  });
  std::string seen;
  for (bool cancels = true;; cancels = !cancels) {
    const xfuture<piece> reading = content.read();
    if (cancels) reading.cancel();
    if (ending_of(reading) == cancelled) continue;
    if (!reading.get()) break;
    seen += reading.get()->view();
  }
  CHECK((seen == expected));
}

TEST_CASE("JSON is read as the type that is asked for, or is a 400 that says why") {
  const handler app = [](request req) -> xfuture<response> { co_return json(co_await read_json<note>(req)); };
  const auto post = [&](std::string_view content) { return ask(app, "POST", "/", content); };
  const auto nested = [](std::size_t depth) {
    return R"({"title":"[[\"[","stars":1,"x":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + '}';
  };

  CHECK(post(R"({"title":"é","stars":3})") == R"({"stars":3,"title":"é"})");
  for (const std::string_view bad : {""sv, "{"sv, "{} x"sv, "{}\0x"sv, "\"\xff\""sv}) {
    CHECK(post(bad).starts_with("400 the body is not JSON: "));
  }
  for (const char* other : {"[]", R"({"title":"a"})", R"({"title":1,"stars":1})"}) {
    CHECK(post(other).starts_with("400 the JSON does not have the expected form: "));
  }
  CHECK(post(nested(128)).starts_with('{'));
  CHECK(post(nested(129)) == "400 the JSON is nested more than 128 deep");
  CHECK(post(std::string(100'000, '[')).starts_with("400 "));
}

TEST_CASE("JSON of another form is a 400 that names the field") {
  const handler app = [](request req) -> xfuture<response> { co_return json((co_await read_json<shelf>(req)).age); };
  nlohmann::json good = shelf{strings(1000, "a"), {{"a", 1}, {"b", 2}}, std::vector(100, note{}), 1};
  good["added"] = {"unread"};
  const auto refusal = [&](const char* patch) {
    const std::string text = good.patch(nlohmann::json::parse(patch)).dump();
    return ask(app, "POST", "/", text).substr(sizeof("400 the JSON does not have the expected form:"));
  };
  CHECK(refusal(R"([{"op":"add","path":"/age","value":"1"}])") == "at /age: type must be number, but is string");
  CHECK(refusal(R"([{"op":"add","path":"/tags/617","value":1}])").starts_with("at /tags/617: type must be string"));
  CHECK(refusal(R"([{"op":"add","path":"/counts/c","value":null}])").starts_with("at /counts/c: "));
  CHECK(refusal(R"([{"op":"add","path":"/notes/3","value":[]}])").starts_with("at /notes/3: "));
  CHECK(refusal(R"([{"op":"add","path":"/notes/99/stars","value":""}])").starts_with("at /notes/99/stars: "));
  CHECK(refusal(R"([{"op":"remove","path":"/notes/41/title"}])") == "at /notes/41: key 'title' not found");
  CHECK(refusal(R"([{"op":"remove","path":"/age"}])") == "key 'age' not found");
}

TEST_CASE("reading JSON can be cancelled, and writing it replaces what is not UTF-8") {
  const loop own;
  request req("POST", "/", {}, body::from_writer([](body_writer) { return forever(); }));
  const xfuture<note> reading = read_json<note>(req);
  reading.cancel();
  CHECK(ending_of(reading) == cancelled);

  const response made = json("a\xff");
  CHECK(made.text() == "\"a\xef\xbf\xbd\"");
  CHECK(made.header("content-type") == "application/json");
}

}  // namespace
}  // namespace xf::http::test
