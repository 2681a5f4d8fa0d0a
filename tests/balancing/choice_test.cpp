// Weights, backups, the hashes, and upstreams that answer with failures.
#include "http/src/balancing/balancer.hpp"
#include "tests/balancing/farm.hpp"
#include "tests/support/allocations.hpp"

namespace xf::http::test {
namespace {

TEST_CASE("weights give each upstream its share, spread evenly") {
  farm all;
  const balancing method = GENERATE(balancing::round_robin, balancing::fewest_in_flight);
  const handler forward = proxy({.upstreams = {all.a.url(), all.b.url(), all.c.url()},
                                 .balance = method,
                                 .failure_pause = 1h,
                                 .weights = {{all.a.url(), 40}, {all.b.url(), 20}, {all.c.url(), 10}}});
  CHECK(who_answers(forward, 14) == "abacabaabacaba");
  all.a.stop();
  CHECK(sorted(who_answers(forward, 6)) == "bbbbcc");
}

TEST_CASE("with the fewest in flight, a heavier upstream carries more at once") {
  farm all;
  const handler forward = proxy(
      {.upstreams = {all.a.url(), all.b.url()}, .balance = balancing::fewest_in_flight, .weights = {{all.a.url(), 3}}});
  std::vector<xfuture<response>> slow;
  for (int count = 0; count < 8; ++count) slow.push_back(forward(request("POST", "/slow")));
  all.own.advance(1s);
  all.b.stop();
  all.own.advance(1s);
  CHECK(std::ranges::count_if(slow, [](const auto& each) { return each.done(); }) == 2);
  for (const xfuture<response>& each : slow) each.cancel();
}

TEST_CASE("backups serve only while no other upstream can") {
  farm all;
  const balancing method = GENERATE(balancing::round_robin, balancing::client_hash);
  const handler forward = proxy({.upstreams = {all.a.url(), all.b.url()}, .balance = method, .backups = {all.c.url()}});
  const auto ask = [&] {
    std::string names;
    for (int count = 0; count < 20; ++count)
      names += who_answers(forward, from_client("10.0.0." + std::to_string(count)));
    names = sorted(names);
    return std::string(names.begin(), std::unique(names.begin(), names.end()));
  };
  CHECK(ask() == "ab");
  all.a.stop();
  CHECK(ask() == "b");
  all.b.stop();
  CHECK(ask() == "c");
  all.a.start();
  all.own.advance(10s);
  CHECK(ask() == "a");
}

TEST_CASE("an upstream that answers only with 503, while another serves, is paused") {
  farm all;
  const handler forward = proxy({.upstreams = {all.a.url(), all.b.url()}});
  all.a.status = GENERATE(502, 503, 504);
  CHECK(who_answers(forward, 12) == "-b-b-bbbbbbb");
  all.own.advance(10s);
  CHECK(who_answers(forward, 5) == "-bbbb");
  CHECK(lines_with(all.log, "paused for its answers") == 1);
  all.a.status = 200;
  all.own.advance(10s);
  CHECK(who_answers(forward, 4) == "abab");
}

TEST_CASE("a 500, or a 503 of one endpoint on every upstream, pauses none") {
  farm all;
  const handler forward = proxy({.upstreams = {all.a.url(), all.b.url()}});
  CHECK(who_answers(forward, 10, "/busy") == "----------");
  CHECK(who_answers(forward, 4) == "abab");
  all.a.status = 500;
  CHECK(who_answers(forward, 10) == "-b-b-b-b-b");
}

/// The upstream of each of many clients.
strings assignment(const strings& places, const std::vector<upstream_weight>& weights = {}) {
  detail::balancer upstreams({detail::read_targets("", places, {}, weights, detail::upstream_target::of_address),
                              balancing::client_hash, 10s, std::nullopt, false},
                             nullptr);
  strings chosen;
  for (int count = 0; count < 4000; ++count) {
    const auto client =
        net::address::parse("10.0." + std::to_string(count / 250) + '.' + std::to_string(count % 250) + ":1");
    chosen.push_back(upstreams.choose(*upstreams.current(), {}, detail::affinity_of(client)).target->place);
  }
  return chosen;
}

TEST_CASE("a hash spreads clients by weight, and moves only those that an upstream gains or loses") {
  const strings three = assignment({"a:1", "b:1", "c:1"});
  CHECK(assignment({"c:1", "a:1", "b:1"}) == three);
  const auto is_near = [](std::ptrdiff_t count, std::ptrdiff_t share) { return std::abs(count - share) < share / 8; };
  for (const char* const each : {"a:1", "b:1", "c:1"}) CHECK(is_near(std::ranges::count(three, each), 1333));

  for (const unsigned weight : {1U, 3U}) {
    const strings four = assignment({"a:1", "d:1", "b:1", "c:1"}, {{"d:1", weight}});
    CHECK(is_near(std::ranges::count(four, "d:1"), 4000 * weight / (3 + weight)));
    CHECK(std::ranges::equal(three, four, [](const auto& was, const auto& is) { return is == was || is == "d:1"; }));
  }
}

TEST_CASE("the hash never changes, so that an upgrade or a second server moves no client") {
  CHECK(detail::affinity_of("session") == 0xba0bfb3cec7a2b41U);
}

TEST_CASE("client_hash keeps a client on one upstream, and brings it back there after an outage") {
  farm all;
  const handler forward =
      proxy({.upstreams = {all.a.url(), all.b.url(), all.c.url()}, .balance = balancing::client_hash});
  const auto ask = [&](const std::string& start, const std::string& end) {
    std::string names;
    for (int count = 1; count <= 24; ++count)
      names += who_answers(forward, from_client(start + std::to_string(count) + end));
    return names;
  };
  const std::string usual = ask("10.0.0.", "");
  CHECK((contains(usual, "a") && contains(usual, "b") && contains(usual, "c")));
  all.b.stop();
  CHECK(std::ranges::equal(usual, ask("10.0.0.", ""),
                           [](char was, char is) { return was == 'b' ? is == 'a' || is == 'c' : is == was; }));
  all.b.start();
  all.own.advance(10s);
  CHECK(ask("10.0.0.", "") == usual);

  const std::string one_network = ask("[2001:db8::", "]");
  CHECK(one_network == std::string(24, one_network.front()));
  CHECK(sorted(who_answers(forward, 3)) == "abc");
}

TEST_CASE("cookie_hash gives a new client a cookie that leads back to the same upstream") {
  farm all;
  const handler forward = proxy({.upstreams = {all.a.url(), all.b.url()}, .balance = balancing::cookie_hash});
  std::string names;
  for (int count = 0; count < 40; ++count) {
    response first = forward(from_client("10.0.0.1")).get();
    const std::string given(first.header("set-cookie").value());
    REQUIRE(given.ends_with("; Path=/; HttpOnly; SameSite=Lax"));
    response second = forward(request("GET", "/", {{"Cookie", "x=1; " + given.substr(0, given.find(';'))}})).get();
    CHECK_FALSE(second.header("set-cookie"));
    names += first.body().read_all().get().text();
    CHECK(second.body().read_all().get().text() == names.substr(names.size() - 1));
  }
  CHECK((contains(names, "a") && contains(names, "b")));
}

TEST_CASE("cookie_hash on the app's own cookie sets none, and goes by the address without it") {
  farm all;
  const strings both = {all.a.url(), all.b.url()};
  const handler forward = proxy({.upstreams = both, .balance = balancing::cookie_hash, .cookie = "sid"});
  const handler by_address = proxy({.upstreams = both, .balance = balancing::client_hash});
  std::string names;
  for (int count = 0; count < 12; ++count) {
    const std::string ip = "10.0.0." + std::to_string(count);
    CHECK(who_answers(forward, from_client(ip)) == who_answers(by_address, from_client(ip)));
    const headers session{{"Cookie", "sid=" + std::to_string(count)}};
    request roaming = from_client(ip);
    roaming.headers() = session;
    names += who_answers(forward, std::move(roaming));
    CHECK(who_answers(forward, request("GET", "/", session)) == names.substr(names.size() - 1));
  }
  CHECK((contains(names, "a") && contains(names, "b")));
  const response answer = forward(request("GET", "/")).get();
  CHECK_FALSE(answer.header("set-cookie"));
}

TEST_CASE("choosing allocates nothing, also among upstreams that follow DNS") {
  const balancing method = GENERATE(balancing::round_robin, balancing::fewest_in_flight, balancing::client_hash);
  detail::balancer upstreams(
      {detail::read_targets("", {"a:1", "b:1"}, {"c:1"}, {{"a:1", 3}}, detail::upstream_target::of_address), method,
       10s, std::nullopt, true},
      nullptr);
  const net::address client = net::address::parse("10.0.0.1:1");
  const allocation_counter allocations;
  for (int count = 0; count < 100; ++count) {
    const auto all = upstreams.current();
    const auto affinity = method == balancing::client_hash ? detail::affinity_of(client) : std::nullopt;
    const detail::upstream& chosen = upstreams.choose(*all, {}, affinity);
    const detail::load_share share = upstreams.take_share(chosen);
    detail::balancer::note_success(*all, chosen);
  }
  const std::size_t made = allocations.made();
  CHECK(made == 0);
}

TEST_CASE("bad options of balancing and checks are refused by name") {
  const std::string url = "http://ann:secret@127.0.0.1:1";
  const std::vector<std::pair<proxy_options, std::string>> cases = {
      {{.backups = {url}}, "there is no upstream"},
      {{.upstreams = {url}, .weights = {{url, 0}}}, "is not from 1 to 100"},
      {{.upstreams = {url}, .weights = {{url, 101}}}, "is not from 1 to 100"},
      {{.upstreams = {url}, .weights = {{url, 2}, {url, 3}}}, "twice"},
      {{.upstreams = {url}, .weights = {{url + '0', 2}}}, "that is not listed"},
      {{.upstreams = {url}, .cookie = "sid"}, "only for cookie_hash"},
      {{.upstreams = {url}, .balance = balancing::cookie_hash, .cookie = "a b"}, "not a cookie's name"},
      {{.upstreams = {url}, .health = health_check{.path = "healthz"}}, "does not start with a slash"},
      {{.upstreams = {url}, .health = health_check{.path = "/a\r\nb"}}, "needs an escape"},
      {{.upstreams = {url}, .health = health_check{.path = "/", .host = "a/b"}}, "host is not"},
      {{.upstreams = {url}, .health = health_check{.interval = 0s}}, "interval"},
      {{.upstreams = {url}, .health = health_check{.fails = 0}}, "fails"}};
  for (const auto& [options, cause] : cases) {
    CHECK_THROWS_WITH(reverse_proxy(options), Catch::Contains(cause) && !Catch::Contains("secret"));
  }
  CHECK_THROWS_WITH(proxy({.upstreams = {url}, .health = health_check()}), Catch::Contains("reverse_proxy"));
}

}  // namespace
}  // namespace xf::http::test
