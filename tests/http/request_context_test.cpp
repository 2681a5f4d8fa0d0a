// What goes along with a request: its id in the log, its span, and the program's own metrics.
#include <cstdio>
#include <limits>

#include "tests/http/routed.hpp"
#include "tests/http/site.hpp"
#include "tests/support/kept_spans.hpp"

namespace xf::http::test {
namespace {

task_local<std::string> asking_tenant;

xfuture<response> with_tenant(request req, next rest) {
  const local_scope scope = asking_tenant.set(std::string(req.header("x-tenant").value_or("")));
  co_return co_await rest(std::move(req));
}

xfuture<response> failing_later() {
  co_await sleep(1s);
  throw std::runtime_error("it broke");
}

TEST_CASE_METHOD(routed, "each line of the log has the id and the trace of its own request") {
  app.use(request_ids());
  app.use(with_tenant);
  app.get("/fails", failing_later);
  if (GENERATE(false, true)) app.on_error([](const xf::error& /*why*/) { return response(500); });
  app.get("/logs/{seconds}", [](request req) -> xfuture<response> {
    co_await sleep(std::chrono::seconds(req.param<int>("seconds")));
    co_await blocking([] { log_info("working", {{"tenant", asking_tenant.get()}}); });
    co_return text(req.get<trace>().traceparent);
  });
  const auto slow = start("/logs/3", {{"X-Request-Id", "slow"}, {"X-Tenant", "a"}});
  const auto quick = start("/logs/2", {{"X-Request-Id", "quick"}, {"X-Tenant", "b"}});
  const auto fails = start("/fails", {{"X-Request-Id", "later"}});
  CHECK(ask("/throw", {{"X-Request-Id", "now"}}).status() == 500);
  log_info("outside");
  const std::string parent(slow.get().text());

  REQUIRE(logged.size() == 5);
  CHECK(logged[0].starts_with("GET /throw: the database is down request_id=now trace_id="));
  CHECK(logged[1] == "outside");
  CHECK(logged[2].starts_with("GET /fails: it broke request_id=later trace_id="));
  CHECK(logged[3].starts_with("working tenant=b request_id=quick "));
  CHECK(logged[4] ==
        "working tenant=a request_id=slow trace_id=" + parent.substr(3, 32) + " span_id=" + parent.substr(36, 16));
}

TEST_CASE_METHOD(routed, "the access log has the id of a request whose client left, whichever middleware is first") {
  strings lines;
  std::string id;
  router inner;
  inner.use(request_ids());
  inner.get("/", [&]() -> xfuture<response> {
    id = current_request_id();
    co_await forever();
    co_return response(200);
  });
  app.use(access_log({.write = [&](std::string_view line) { lines.emplace_back(line); }}));
  if (GENERATE(false, true)) app.use(request_ids());
  app.use(with_tenant);
  app.mount("/inner", inner);
  const xfuture<response> left = start("/inner/");
  left.cancel();
  left.wait();
  REQUIRE(lines.size() == 1);
  CHECK(id.size() == 32);
  CHECK(contains(lines[0], " 499 "));
  CHECK(lines[0].ends_with('"' + id + '"'));
}

TEST_CASE("a body's producer, a tunnel and on_finished work for their request") {
  router app;
  app.use(request_ids());
  app.use(with_tenant);
  const auto say = [](std::string_view what) { log_info(what, {{"tenant", asking_tenant.get()}}); };
  app.get("/written", [&] {
    response answer(200, body::from_writer([&](body_writer out) -> xfuture<void> {
                      co_await out.write("a");
                      co_await yield();
                      say("writer");
                      throw std::runtime_error("it broke");
                    }));
    answer.on_finished([&](const send_report& /*sent*/) { say("finished"); });
    return answer;
  });
  app.get("/pulled", [&] {
    return response(200, body::from_reader([&] {
                      say("reader");
                      return resolved(std::optional<bytes>());
                    }));
  });
  app.get("/tunnel", [&] {
    return response(101).with_header("Upgrade", "echo").with_tunnel([&](net::stream /*connection*/) {
      say("tunnel");
      return resolved();
    });
  });
  site server(protocol::http1, app);
  const std::string fields = "X-Request-Id: r1\r\nX-Tenant: a\r\n";

  server.connect().ask(request_text("GET /written", fields));
  CHECK(server.log.take().starts_with("writer tenant=a request_id=r1 "));
  CHECK(server.log.take().starts_with("GET /written: it broke request_id=r1 "));
  CHECK(server.log.take().starts_with("finished tenant=a request_id=r1 "));
  server.connect().ask(request_text("GET /pulled", fields));
  CHECK(server.log.take().starts_with("reader tenant=a request_id=r1 "));
  server.connect().ask(request_text("GET /tunnel", fields + "Connection: upgrade\r\nUpgrade: echo\r\n"));
  CHECK(server.log.take().starts_with("tunnel tenant=a request_id=r1 "));
}

TEST_CASE_METHOD(routed, "a request has one span, with the ids that its handler sees, beside any other request_ids") {
  const auto sink = std::make_shared<kept_spans>();
  const int order = GENERATE(0, 1, 2);
  router notes;
  if (order == 1) app.use(request_ids());
  app.use(request_ids({.spans = sink}));
  if (order == 2) notes.use(request_ids({.spans = sink}));
  notes.get("/{id}", [](request req) -> xfuture<response> {
    const span query("query");
    co_await sleep(1s);
    CHECK(req.header("traceparent") == req.get<trace>().traceparent);
    co_return text(req.get<trace>().traceparent);
  });
  app.mount("/notes", notes);
  const std::string caller = "00-" + std::string(32, 'a') + "-0123456789abcdef-0";

  CHECK(ask("/notes/1", {{"traceparent", caller + '0'}}).body().size() == 55U);
  CHECK(sink->all().empty());
  response continued = ask("/notes/1?secret", {{"traceparent", caller + '1'}});
  const std::string seen(continued.text());
  test_client(app).get("/notes/2").get();
  test_client(app).get("/throw").get();
  const xfuture<response> left = start("/slow");
  left.cancel();
  left.wait();

  continued = response();  // its span lasts until it has been sent or dropped

  const std::vector<span_record> ended = sink->all();
  REQUIRE(ended.size() == 6);
  CHECK(ended[5].context.traceparent() == seen);
  CHECK(ended[5].parent_id == "0123456789abcdef");
  CHECK(attribute<std::string>(ended[5], "url.path") == "/notes/1");
  CHECK(ended[0].context.trace_id() == std::string(32, 'a'));
  CHECK(ended[0].parent_id == seen.substr(36, 16));
  CHECK(seen.ends_with("-01"));
  CHECK(ended[1].parent_id == ended[2].context.span_id());
  CHECK(ended[2].name == "GET /notes/{id}");
  CHECK(ended[2].kind == span_kind::server);
  CHECK(ended[2].parent_id.empty());
  CHECK(ended[2].end - ended[2].start == 1s);
  CHECK(attribute<std::string>(ended[2], "url.path") == "/notes/2");
  CHECK(attribute<std::int64_t>(ended[2], "http.response.status_code") == 200);
  CHECK_FALSE(ended[2].failure);
  CHECK(ended[3].failure);
  CHECK(attribute<std::int64_t>(ended[4], "http.response.status_code") == 499);
}

TEST_CASE("a program's own metrics are on the page, and cannot take a name of the library's") {
  const metrics all;
  all.counter("orders_total", "Orders taken", {"tenant"}).with("a").add();
  CHECK(contains(all.page()(request("GET", "/")).get().text(), "\norders_total{tenant=\"a\"} 1\n"));

  const std::string page = all.text();
  int refused = 0;
  for (std::size_t at = page.find("# TYPE "); at != std::string::npos; at = page.find("# TYPE ", at + 1)) {
    const std::string name = page.substr(at + 7, page.find(' ', at + 7) - at - 7);
    CHECK_THROWS(name.ends_with("_total") ? all.counter(name, "Mine").add() : all.gauge(name, "Mine").set(1));
    ++refused;
  }
  CHECK(refused >= 8);
}

TEST_CASE_METHOD(routed, "promtool accepts a page with a program's own metrics", "[.promtool]") {
  const metrics all;
  app.use(all.recorder());
  ask("/");
  const counter orders = all.counter("orders_total", "Orders \"taken\"\\\n", {"tenant"});
  for (int code = 0; code < 256; ++code) orders.with(std::string("é") + static_cast<char>(code) + "}").add(1e300);
  all.gauge("level", "A level").set(-std::numeric_limits<double>::infinity());
  all.histogram("size_bytes", "Sizes", {"kind"}, {.bounds = {-1, 1e-12, 1e30}}).with("").observe(7);

  const std::string page = all.text();
  std::FILE* const check = ::popen("promtool check metrics", "w");  // NOLINT(bugprone-command-processor)
  REQUIRE(check != nullptr);
  CHECK(std::fwrite(page.data(), 1, page.size(), check) == page.size());
  CHECK(::pclose(check) == 0);
}

}  // namespace
}  // namespace xf::http::test
