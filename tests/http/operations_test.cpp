#include <latch>
#include <string>
#include <vector>

#include <xfuture/http/json.hpp>

#include "http/internal/access.hpp"
#include "http/src/server/proxy_header.hpp"
#include "tests/http/routed.hpp"
#include "tests/http/site.hpp"

using namespace std::chrono_literals;
using namespace std::string_literals;
using http::test::contains;

namespace {

const std::string binary_start = "\r\n\r\n\0\r\nQUIT\n"s;
const std::string binary_ipv4 = binary_start + "\x21\x11\0\x0f\xc0\0\2\1\x7f\0\0\1\x30\x39\0\x50\4\0\0"s;

http::response show_origin(const http::request& req) {
  const http::origin from = http::origin_of(req);
  return http::text((from.secure ? "https://" : "http://") + from.host + " for " + from.client.host());
}

}  // namespace

TEST_CASE_METHOD(routed, "metrics count by route pattern, also below a mount, and a client cannot add a series") {
  const http::metrics metrics;
  http::router notes;
  notes.get("/{id}", [] { return http::text("note"); });
  app.use(metrics.recorder());
  app.mount("/notes", notes);
  app.get("/say \"é\"", [] { return http::text(""); });
  http::test_client client(app);

  for (const char* const path : {"/notes/1", "/notes/2", "/notes/1/x", "/nowhere", "/slow", "/say%20%22%C3%A9%22"}) {
    client.get(path).get();
  }
  client.fetch("BREW", "/").get();
  CHECK_FALSE(client.get("/slow", {.timeout = 1s}).result());
  const xfuture<http::response> pending = client.get("/slow");
  loop.advance(1s);

  const std::string page = metrics.page()(http::request("GET", "/")).get().text();
  for (const std::string line : {R"(http_requests_total{method="GET",route="/notes/{id}",status="200"} 2)",
                                 R"(http_requests_total{method="GET",route="",status="404"} 2)",
                                 R"(http_requests_total{method="other",route="",status="405"} 1)",
                                 R"(http_requests_total{method="GET",route="/slow",status="499"} 1)",
                                 R"(http_requests_total{method="GET",route="/say %22%C3%A9%22",status="200"} 1)",
                                 R"(http_request_duration_seconds_bucket{method="GET",route="/slow",le="10"} 1)",
                                 R"(http_request_duration_seconds_bucket{method="GET",route="/slow",le="+Inf"} 2)",
                                 R"(http_response_body_bytes_total{method="GET",route="/notes/{id}"} 8)",
                                 "http_requests_in_flight 1", "xfuture_loop_lag_seconds_sum 0"}) {
    INFO(line + " in " + page);
    CHECK(contains(page, '\n' + line + '\n'));
  }
  CHECK(pending.get().status() == 200);
}

TEST_CASE("the metrics show the budget of the servers that they measure, wherever their page is") {
  using namespace http::test;
  const http::metrics metrics;
  mailbox<http::detail::memory_charge> charges;
  http::router app;
  app.use(metrics.recorder());
  app.get("/", [&](const http::request& req) {
    http::detail::memory_charge charge(http::detail::access::account_of(req));
    charge.set(5'000'000);
    const bool is_refused = charge.try_set(200'000'000).has_value();
    charges.put(std::move(charge));
    return http::response(is_refused ? 503 : 200);
  });
  const site admin(protocol::http1, metrics.page(), {.max_memory = 77'000'000});
  const auto figure = [&](const std::string& name) {
    const std::string page = admin.get("/").body;
    return contains(page, '\n' + name + ' ') ? std::stol(page.substr(page.find('\n' + name + ' ') + name.size() + 2))
                                             : -1;
  };
  CHECK(figure("xfuture_memory_limit_bytes") == -1);
  {
    const site measured(protocol::http1, app, {.max_memory = 100'000'000}, 2);
    for (int count = 0; count < 2; ++count) CHECK(measured.get("/").status == 503);
    const std::array held = {charges.take(), charges.take()};
    CHECK(figure("xfuture_memory_limit_bytes") == 100'000'000);
    CHECK(figure("xfuture_memory_used_bytes") / 1'000'000 == 10);
  }
  CHECK(figure("xfuture_memory_limit_bytes") == 0);
  CHECK(figure(R"(xfuture_refusals_total{cause="memory"})") == 2);
  CHECK(figure(R"(xfuture_refusals_total{cause="malformed"})") == 0);
}

TEST_CASE("series count in the server's memory, and those past their share of it are counted as (other)") {
  const http::metrics metrics;
  using namespace http::test;
  const xf::counter visits = metrics.counter("visits_total", "Visits.", {"name"}, {.max_series = 100'000});
  http::router app;
  app.use(metrics.recorder());
  app.get("/", [&] {
    for (int count = 0; count < 2000; ++count) visits.with(std::to_string(count)).add();
    return http::text(metrics.text());
  });
  site measured(protocol::http1, app, {.max_memory = 800'000});
  const std::string page = measured.get("/").body;
  const auto figure = [&](const std::string& name) { return std::stod(page.substr(page.find(name) + name.size())); };
  CHECK(figure("\nxfuture_memory_used_bytes ") > 90'000);
  CHECK(figure("\nxfuture_memory_used_bytes ") < 120'000);
  CHECK(figure(R"(visits_total{name="0"} )") == 1);
  CHECK(figure(R"x(visits_total{name="(other)"} )x") > 1000);
  CHECK(contains(measured.log.take(), "max_memory has no room"));
  CHECK(measured.get("/").status == 200);
}

TEST_CASE("the loop's lag shows a handler that held the loop up") {
  const http::metrics metrics;
  http::router app;
  app.use(metrics.recorder());
  app.get("/", [] {
    std::this_thread::sleep_for(400ms);
    return http::text("");
  });
  const http::test::site site(http::test::protocol::http1, app, {}, 2);
  CHECK(site.get("/").status == 200);
  while (contains(metrics.text(), "lag_seconds_count 0\n")) site.catch_up();
  const std::string page = metrics.text();
  CHECK(std::stod(page.substr(page.find("\nxfuture_loop_lag_seconds_sum ") + 30)) >= 0.3);
}

TEST_CASE_METHOD(routed, "the probe of a loop's lag ends when requests have stopped coming") {
  const http::metrics metrics;
  app.use(metrics.recorder());
  ask("/");
  loop.drain().get();
  CHECK(loop.elapsed() == 2min);
  ask("/");
  loop.drain().get();
  CHECK(loop.elapsed() == 4min);
}

TEST_CASE_METHOD(routed, "readiness names the checks that fail or hang, and tells only the log why") {
  const http::health health;
  app.get("/live", health.live());
  app.get("/ready", health.ready());
  health.add_check("cache", [] { return xf::sleep(1s); });
  CHECK(ask("/ready").text() == "ok\n");

  health.set_ready(false);
  CHECK(ask("/ready").status() == 503);
  CHECK(ask("/live").status() == 200);
  health.set_ready(true);

  health.add_check("disk", []() -> xfuture<void> { throw std::runtime_error("it is full"); });
  health.add_check("database", [] { return xf::sleep(1h); });
  const http::response answer = ask("/ready");
  CHECK(answer.status() == 503);
  CHECK(answer.text() == "not ready: disk, database\n");
  CHECK(loop.elapsed() == 3s);
  REQUIRE(logged.size() == 2);
  CHECK(logged[0] == "the readiness check disk failed: it is full");
}

TEST_CASE("the task dump shows a request that waits on another loop") {
  const http::task_dump dump;
  http::test::journal events;
  http::router app;
  app.get("/tasks", dump.page());
  app.get("/wait", [&] {
    return xf::spawn(
        [&]() -> xfuture<http::response> {
          co_await http::test::wait_for_cancel(events);
          co_return http::text("");
        },
        {.name = "the patient one"});
  });
  const http::test::site site(http::test::protocol::http1, app, {.on_start = [&](auto loops) { dump.watch(loops); }},
                              2);
  const http::test::exchange waiting = site.start({.target = "/wait"});
  events.take();

  CHECK(contains(site.get("/tasks").body, "the patient one"));
  const auto loops = nlohmann::json::parse(site.get("/tasks?format=json").body);
  CHECK(loops.size() == 2);
  CHECK(contains(loops.dump(), "the patient one"));
  CHECK(site.get("/tasks?format=xml").status == 400);
}

TEST_CASE_METHOD(routed, "the task dump reports a loop that is blocked, and goes on to the others") {
  const http::task_dump dump;
  std::latch released(1);
  const xf::runtime blocked(1);
  blocked.at(0).execute([&] { released.wait(); });
  dump.watch({blocked.at(0), loop});
  app.get("/tasks", dump.page());
  const std::string page = ask("/tasks").text();
  released.count_down();
  CHECK(page.starts_with("# loop 0\nit does not answer: something blocks its thread\n# loop 1\n"));
}

TEST_CASE("a server whose on_start throws ends with that error") {
  const xf::loop loop;
  const http::server server(http::router(), {.listen = "127.0.0.1:0",
                                             .on_start = [](const auto&) { throw std::runtime_error("no database"); }});
  CHECK_THROWS_WITH(server.ended().get(), "no database");
}

TEST_CASE("forwarded fields are believed back to the first hop that is not trusted") {
  struct example {
    http::forwarding_fields kind;
    http::test::field_list fields;
    std::string origin;
  };
  using enum http::forwarding_fields;
  std::string hops_32 = "192.0.2.1";
  for (int count = 1; count < 32; ++count) hops_32 += ", 10.0.0.1";
  const std::vector<example> examples = {
      {x_forwarded, {}, "http://site for 127.0.0.1"},
      {x_forwarded, {{"X-Forwarded-For", hops_32}}, "http://site for 192.0.2.1"},
      {x_forwarded, {{"X-Forwarded-For", hops_32 + ", 10.0.0.1"}}, "http://site for 10.0.0.1"},
      {x_forwarded,
       {{"X-Forwarded-For", "6.6.6.6, 192.0.2.1"}, {"X-Forwarded-For", "10.1.1.1:80"}},
       "http://site for 192.0.2.1"},
      {x_forwarded,
       {{"X-Forwarded-For", "2001:db8::1"}, {"X-Forwarded-Proto", "http, HTTPS"}, {"X-Forwarded-Host", "a, b"}},
       "https://b for 2001:db8::1"},
      {x_forwarded, {{"X-Forwarded-For", "6.6.6.6, unix:/x"}}, "http://site for 127.0.0.1"},
      {x_forwarded, {{"X-Forwarded-Proto", "https"}, {"Forwarded", "for=6.6.6.6"}}, "https://site for 127.0.0.1"},
      {forwarded,
       {{"Forwarded", R"(for="6.6.6.6, For="[2001:db8::1]:9";proto=https;host=b, for=10.0.0.1;proto=http)"}},
       "https://b for 2001:db8::1"},
      {x_forwarded,
       {{"X-Forwarded-For", "6.6.6.6, ::ffff:192.0.2.1, ::ffff:10.1.1.1"}, {"X-Forwarded-Host", "a/<b>"}},
       "http://site for 192.0.2.1"},
      {forwarded, {{"Forwarded", R"(for=192.0.2.1;host="a;for=6.6.6.6;b")"}}, "http://a;for=6.6.6.6;b for 192.0.2.1"},
      {forwarded, {{"Forwarded", R"(for=192.0.2.1;x="\",for=6.6.6.6;\\")"}}, "http://site for 192.0.2.1"},
      {forwarded,
       {{"Forwarded", "for=6.6.6.6, for=_hidden"}, {"X-Forwarded-For", "6.6.6.6"}},
       "http://site for 127.0.0.1"}};

  const bool trusted = GENERATE(true, false);
  for (const example& each : examples) {
    http::router app;
    app.use(http::trust_proxies({{trusted ? "127.0.0.1" : "::1", "10.0.0.0/8"}, each.kind}));
    app.get("/", show_origin);
    const http::test::site site(http::test::protocol::http1, app);
    std::string lines;
    for (const auto& [name, value] : each.fields) lines.append(name).append(": ").append(value).append("\r\n");
    CHECK(site.connect().ask("GET / HTTP/1.1\r\nHost: site\r\n" + lines + "\r\n").body ==
          (trusted ? each.origin : "http://site for 127.0.0.1"));
  }
}

TEST_CASE("a PROXY header is read wherever it is cut, and a malformed one is refused") {
  const std::string loopback6 = std::string(15, '\0') + '\1';
  const std::vector<std::pair<std::string, std::string>> good = {
      {"PROXY TCP4 192.0.2.1 127.0.0.1 12345 80\r\n", "192.0.2.1:12345"},
      {"PROXY TCP6 2001:db8::1 ::1 1 65535\r\n", "[2001:db8::1]:1"},
      {"PROXY TCP6 ::ffff:192.0.2.1 ::1 1 80\r\n", "192.0.2.1:1"},
      {"PROXY UNKNOWN\r\n", "none"},
      {binary_ipv4, "192.0.2.1:12345"},
      {binary_start + "\x21\x21\0\x24"s + loopback6 + loopback6 + "\0\7\0\x50"s, "[::1]:7"},
      {binary_start + "\x20\0\0\0"s, "none"}};
  for (const auto& [header, client] : good) {
    for (std::size_t cut = 0; cut < header.size(); ++cut)
      CHECK_FALSE(http::detail::parse_proxy_header(header.substr(0, cut)));
    const auto parsed = http::detail::parse_proxy_header(header + "GET / HTTP/1.1\r\n");
    REQUIRE(parsed);
    CHECK(parsed->size == header.size());
    CHECK((parsed->client ? parsed->client->text() : "none") == client);
  }
  for (const std::string& bad :
       {"GET / HTTP/1.1\r\n"s, "PROXY \r\n"s, "PROXY TCP4 ::1 ::1 1 1\r\n"s, "PROXY TCP4 1.1.1.1 1.1.1.1 65536 1\r\n"s,
        "PROXY TCP4 1.1.1.1 1.1.1.1 1 1 1\r\n"s, "PROXY UNKNOWN" + std::string(100, ' '),
        binary_start + "\x21\x41\0\0"s, binary_start + "\x31\x11\0\0"s, binary_start + "\x21\x21\0\4abcd"s}) {
    CHECK_THROWS_AS(http::detail::parse_proxy_header(bad), xf::exception);
  }
}

TEST_CASE("a PROXY header is required of a listed peer, and believed from no other") {
  using http::test::wire;
  http::test::journal log;
  xf::log_sink earlier = xf::set_log_sink([&](xf::log_level, std::string_view line) { log.put(std::string(line)); });
  xf::runtime workers(1);
  const http::server server(workers, show_origin,
                            {.listeners = {{.address = "127.0.0.1:0", .proxy_protocol_from = {"127.0.0.0/8"}},
                                           {.address = "127.0.0.1:0", .proxy_protocol_from = {"10.0.0.0/8"}}}});
  const std::string request = "GET / HTTP/1.1\r\nHost: site\r\n\r\n";

  CHECK(wire(server.local(0)).ask(binary_ipv4 + request).body == "http://site for 192.0.2.1");
  CHECK(wire(server.local(0)).ask("PROXY UNKNOWN\r\n" + request).body == "http://site for 127.0.0.1");
  CHECK(wire(server.local(0)).ask(request).status == 0);
  CHECK(contains(log.take(), "does not begin with one"));

  CHECK(wire(server.local(1)).ask(request).body == "http://site for 127.0.0.1");
  CHECK(wire(server.local(1)).ask("PROXY TCP4 6.6.6.6 127.0.0.1 1 80\r\n" + request).status == 400);

  const wire silent(server.local(0));
  server.shutdown(1h).get();
  xf::set_log_sink(std::move(earlier));
}
