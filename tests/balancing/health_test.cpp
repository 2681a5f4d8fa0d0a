// Active checks, their metrics, and names with several addresses.
#include <atomic>

#include "tests/balancing/farm.hpp"
#include "tests/net/dns_server.hpp"

namespace xf::http::test {
namespace {

/// As "up/down".
std::string hosts_of(const metric_registry& metrics, const std::string& upstream) {
  const std::string labels = R"({name="proxy",upstream=")" + upstream + "\"}";
  return figure(metrics, "xfuture_upstream_up" + labels) + '/' + figure(metrics, "xfuture_upstream_down" + labels);
}

TEST_CASE("one failed check takes an upstream out, and one good check brings it back") {
  farm all;
  const metric_registry metrics;
  const reverse_proxy forward({.upstreams = {all.a.url() + "/v2", all.b.url()},
                               .health = health_check{.path = "/healthz", .host = "shop.test"},
                               .metrics = metrics});
  const running_work checks(forward.checks());
  all.own.advance(3s);
  CHECK(all.a.checked_as == strings{"shop.test"});
  CHECK(hosts_of(metrics, all.a.url()) == "1/0");

  const std::string cause = GENERATE("the status is 503", "the status is 404", "deadline", "Connection refused");
  all.a.health = contains(cause, "503") ? 503 : 404;
  all.a.check_hangs = cause == "deadline";
  if (contains(cause, "refused")) all.a.stop();
  all.own.advance(5s);
  CHECK(who_answers(forward, 4) == "bbbb");
  CHECK(hosts_of(metrics, all.a.url()) == "0/1");
  CHECK(hosts_of(metrics, all.b.url()) == "1/0");
  all.own.advance(60s);
  CHECK(who_answers(forward, 4) == "bbbb");
  CHECK(figure(metrics, R"(xfuture_upstream_failed_checks_total{name="proxy",upstream="http://127.0.0.1:1"})") == "13");

  all.a.health = 302;
  all.a.check_hangs = false;
  if (!all.a.running) all.a.start();
  all.own.advance(5s);
  CHECK(sorted(who_answers(forward, 4)) == "aabb");
  CHECK(hosts_of(metrics, all.a.url()) == "1/0");
  REQUIRE(all.log.lines.size() == 2);
  CHECK_THAT(all.log.lines[0], Catch::Contains("is down") && Catch::Contains(cause));
  CHECK(contains(all.log.lines[1], "is back"));
}

TEST_CASE("a check before the start spares the first request, and is not repeated at once") {
  farm all;
  const reverse_proxy forward({.upstreams = {all.a.url(), all.b.url()}, .health = health_check{.path = "/healthz"}});
  all.a.check_hangs = true;
  forward.check_now().get();
  CHECK(who_answers(forward, 2) == "bb");
  const running_work checks(forward.checks());
  all.own.advance(4s);
  CHECK(all.b.checked_as.size() == 1);
  all.own.advance(2s);
  CHECK(all.b.checked_as.size() == 2);
}

TEST_CASE("only so many failed checks in a row take an upstream out") {
  farm all;
  const reverse_proxy forward(
      {.upstreams = {all.a.url(), all.b.url()}, .health = health_check{.path = "/healthz", .fails = 3}});
  const running_work checks(forward.checks());
  all.own.advance(1s);
  std::string heard;
  for (const int status : {500, 500, 200, 500, 500, 500}) {
    all.a.health = status;
    all.own.advance(5s);
    heard += sorted(who_answers(forward, 2)) + ' ';
  }
  CHECK(heard == "ab ab ab ab ab bb ");
}

TEST_CASE("a check with no path only connects, and if all upstreams are down they are asked anyway") {
  farm all;
  const reverse_proxy forward({.upstreams = {all.a.url()}, .backups = {all.b.url()}, .health = health_check()});
  all.a.stop();
  all.b.stop();
  const running_work checks(forward.checks());
  all.own.advance(1s);
  CHECK(lines_with(all.log, "is down") == 2);
  all.b.start();
  CHECK(who_answers(forward, 2) == "bb");
  all.a.start();
  all.own.advance(5s);
  CHECK(who_answers(forward, 2) == "aa");
  CHECK(all.a.checked_as.empty());
}

TEST_CASE("a good check does not end the pause of an upstream that fails real requests") {
  farm all;
  const reverse_proxy forward({.upstreams = {all.a.url(), all.b.url()}, .health = health_check{.path = "/healthz"}});
  const running_work checks(forward.checks());
  all.a.status = 503;
  CHECK(who_answers(forward, 6) == "-b-b-b");
  all.own.advance(6s);
  CHECK(who_answers(forward, 4) == "bbbb");
}

TEST_CASE("a successor knows at once who is down, and what it drops leaves the metrics") {
  farm all;
  const metric_registry metrics;
  proxy_options options{.upstreams = {all.a.url(), all.b.url(), all.c.url()},
                        .health = health_check{.path = "/healthz"},
                        .metrics = metrics};
  reverse_proxy forward(options);
  all.a.health = all.c.health = 503;
  {
    const running_work checks(forward.checks());
    all.own.advance(1s);
  }
  const handler still_serving = static_cast<const handler&>(forward);
  options.upstreams = {all.d.url(), all.b.url(), all.a.url()};
  forward = reverse_proxy(options, forward);
  CHECK(who_answers(forward, 4) == "bbbb");
  CHECK(who_answers(still_serving, 2) == "bb");
  CHECK(hosts_of(metrics, all.a.url()) == "0/1");
  CHECK(hosts_of(metrics, all.c.url()) == "0/0");

  options.health.reset();
  CHECK(sorted(who_answers(reverse_proxy(options, forward), 3)) == "abd");
}

TEST_CASE("an upstream that a successor adds gets no request until it has passed a check, unless no other is left") {
  farm all;
  proxy_options options{.upstreams = {all.a.url()},
                        .resolver = net::resolver({.hosts = {{"new.test", {"127.0.0.1"}}}}),
                        .health = health_check{.path = "/healthz", .fails = 3}};
  const reverse_proxy earlier(options);
  options.upstreams.emplace_back(GENERATE("http://127.0.0.1:2", "http://new.test:2"));
  const reverse_proxy forward(options, earlier);
  all.b.health = 503;
  CHECK(who_answers(forward, 4) == "aaaa");
  const running_work checks(forward.checks());
  all.own.advance(1s);
  CHECK(who_answers(forward, 4) == "aaaa");
  all.b.health = 200;
  all.own.advance(5s);
  CHECK(sorted(who_answers(forward, 4)) == "aabb");

  options.upstreams = {all.c.url(), all.d.url()};
  CHECK(sorted(who_answers(reverse_proxy(options, forward), 4)) == "ccdd");
}

TEST_CASE("a check logs in as the requests do") {
  farm all;
  router guarded;
  guarded.use(basic_auth({.users = {{"ann", "secret"}}}));
  guarded.get("/healthz", [] { return response(204); });
  const server upstream(guarded, {.listen = "127.0.0.1:5"});
  const reverse_proxy forward(
      {.upstreams = {"http://ann:secret@127.0.0.1:5"}, .health = health_check{.path = "/healthz"}});
  forward.check_now().get();
  CHECK(lines_with(all.log, "is down") == 0);
  upstream.shutdown(0s).get();
}

TEST_CASE("cancelling the checks leaves no connection behind, and takes no upstream out") {
  farm all;
  const reverse_proxy forward({.upstreams = {all.a.url(), all.b.url()}, .health = health_check{.path = "/healthz"}});
  all.a.check_hangs = true;
  {
    const running_work checks(forward.checks());
    all.own.advance(1s);
    CHECK(all.network.open_ends() == 2);
  }
  all.own.advance(100ms);
  CHECK(all.network.open_ends() == 0);
  CHECK(who_answers(forward, 2) == "ab");
  CHECK(all.log.lines.empty());
}

TEST_CASE("a name with one address of each family is one upstream, and more are several") {
  farm all;
  const member six('s', "[::1]:1");
  const member other('o', "127.0.0.2:1");
  const bool has_three = GENERATE(false, true);
  const strings addresses = has_three ? strings{"::1", "127.0.0.1", "127.0.0.2"} : strings{"::1", "127.0.0.1"};
  const metric_registry metrics;
  const reverse_proxy forward({.upstreams = {"http://app.test:1"},
                               .resolver = net::resolver({.hosts = {{"app.test", addresses}}}),
                               .health = health_check{.path = "/healthz"},
                               .metrics = metrics});
  const running_work checks(forward.checks());
  all.own.advance(1s);
  CHECK(sorted(who_answers(forward, 3)) == (has_three ? "aos" : "aaa"));
  CHECK(hosts_of(metrics, "http://app.test:1") == (has_three ? "3/0" : "1/0"));
  CHECK(all.a.checked_as == strings{"app.test:1"});
}

TEST_CASE("the upstreams of a name follow DNS and outlast its outage, while other threads use them") {
  const captured_log log;
  loop own;
  net::test::dns_server dns;
  member a('a', "127.0.0.1:0");
  const std::string port = a.place.substr(a.place.find(':'));
  member b('b', "127.0.0.2" + port);
  member c('c', "127.0.0.3" + port);
  dns.zone["app.test"] = {.addresses = {"127.0.0.2", "127.0.0.1"}, .ttl = 0};
  const metric_registry metrics;
  const proxy_options options{.upstreams = {"http://app.test" + port},
                              .resolver = dns.resolver({.negative_ttl = 0s}),
                              .health = health_check{.path = "/healthz", .interval = 5ms, .timeout = 60s},
                              .metrics = metrics};
  const reverse_proxy forward(options);
  const running_work checks(forward.checks());
  const auto await_rounds = [](const member& checked) {
    const clock::time_point deadline = clock::after(60s);
    for (const std::size_t goal = checked.checked_as.size() + 3; checked.checked_as.size() < goal; sleep(1ms).get()) {
      REQUIRE(clock::now() < deadline);
    }
  };
  await_rounds(b);
  CHECK(sorted(who_answers(forward, 4)) == "aabb");

  runtime others(2);
  std::atomic<bool> is_over{false};
  const auto ask_until_over = [&]() -> xfuture<int> {
    int failures = 0;
    while (!is_over) failures += (co_await forward(request("GET", "/"))).status() == 200 ? 0 : 1;
    co_return failures;
  };
  const std::array asking = {others.spawn(ask_until_over), others.spawn(ask_until_over)};
  dns.zone["app.test"].addresses = {"127.0.0.3", "127.0.0.2"};
  await_rounds(c);
  is_over = true;
  for (const xfuture<int>& each : asking) CHECK(each.get() == 0);
  CHECK(sorted(who_answers(forward, 4)) == "bbcc");
  CHECK(sorted(who_answers(reverse_proxy(options, forward), 4)) == "bbcc");

  dns.zone.clear();
  b.health = 503;
  await_rounds(b);
  CHECK(who_answers(forward, 4) == "cccc");
  CHECK(hosts_of(metrics, "http://app.test" + port) == "1/1");
  CHECK(lines_with(log, "cannot be looked up") == 1);
}

TEST_CASE("a name server that never answers holds up no further check") {
  const captured_log log;
  loop own;
  net::test::dns_server dns;
  member a('a', "127.0.0.1:0");
  dns.zone["app.test"] = {.addresses = {"127.0.0.1"}, .ttl = 0};
  const reverse_proxy forward({.upstreams = {"http://app.test" + a.place.substr(a.place.find(':'))},
                               .resolver = dns.resolver({.timeout = 1h}),
                               .health = health_check{.path = "/healthz", .interval = 1ms, .timeout = 200ms}});
  const running_work checks(forward.checks());
  const clock::time_point deadline = clock::after(60s);
  while (a.checked_as.size() < 10 && clock::now() < deadline) {
    if (a.checked_as.size() >= 2) dns.held_types = {"A", "AAAA"};
    sleep(1ms).get();
  }
  CHECK(a.checked_as.size() >= 10);
}

}  // namespace
}  // namespace xf::http::test

// The name server's helpers ask for this.
std::vector<xf::net::test::transport_kind> xf::net::test::transports() { return {}; }
