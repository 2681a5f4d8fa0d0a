// The resolver, against a name server of its own.
#include <poll.h>

#include <array>
#include <fstream>
#include <sstream>

#include "core/internal/loop_core.hpp"
#include "tests/net/dns_server.hpp"
#include "tests/net/raw_socket.hpp"

namespace xf::net::test {
namespace {

using Catch::Matchers::EndsWith;

/// The addresses with spaces between them, or else the error's kind and message.
std::string found(const xfuture<std::vector<address>>& lookup) {
  if (outcome(lookup) != succeeded) return fault(lookup) + ", " + message_of(lookup);
  std::string all;
  for (const address& each : lookup.get()) all += (all.empty() ? "" : " ") + each.text();
  return all;
}

/// Whether looking up `name` asks the server. Virtual time stands still meanwhile.
bool asks(dns_server& server, const resolver& names, const std::string& name) {
  const xf::detail::outside_work frozen;
  const std::size_t before = server.questions.size();
  found(names.lookup(name));
  return server.questions.size() != before;
}

TEST_CASE("a lookup gives both families, IPv6 first, or says why there is no address") {
  const loop own;
  dns_server server;
  server.zone = {{"both.test", {{"127.0.0.2", "::1", "127.0.0.3"}}},
                 {"four.test", {{"127.0.0.2"}}},
                 {"six.test", {{"::1"}}},
                 {"alias.test", {.addresses = {"127.0.0.4"}, .alias_ttl = 60}},
                 {"empty.test", {}},
                 {"failing.test", {.rcode = 2}},
                 {"garbled.test", {.addresses = {"127.0.0.2"}, .garbled = true}}};
  const resolver names = server.resolver();
  const std::size_t before = open_descriptors();
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"both.test", "[::1]:80 127.0.0.2:80 127.0.0.3:80"},
      {"FOUR.Test.", "127.0.0.2:80"},
      {"six.test", "[::1]:80"},
      {"alias.test", "127.0.0.4:80"},
      {"empty.test", "not_found, look up empty.test: no such name"},
      {"unknown.test", "not_found, look up unknown.test: no such name"},
      {"failing.test", "io, look up failing.test: the name servers failed, refused or could not be reached"},
      {"garbled.test", "protocol, look up garbled.test: the name server's answer is malformed"}};
  for (const auto& [name, expected] : cases) {
    CHECK(found(names.lookup(name, 80)) == expected);
    CHECK(open_descriptors() == before);
  }
}

TEST_CASE("addresses, localhost, fixed hosts and bad names need no name server") {
  const loop own;
  const dns_server server;
  const resolver names = server.resolver(
      {.hosts = {
           {"Fixed.test", {"127.0.0.5", "[::1]"}}, {"fixed.test", {"127.0.0.6"}, 443}, {"*", {"127.0.0.7"}, 81}}});
  CHECK(found(names.lookup("127.0.0.9", 1)) == "127.0.0.9:1");
  CHECK(found(names.lookup("::1", 1)) == "[::1]:1");
  CHECK(found(names.lookup("[::1]", 1)) == "[::1]:1");
  CHECK(found(names.lookup("LocalHost", 1)) == "127.0.0.1:1 [::1]:1");
  CHECK(found(names.lookup("app.localhost.", 1)) == "127.0.0.1:1 [::1]:1");
  CHECK(found(names.lookup("fixed.test.", 81)) == "127.0.0.5:81 [::1]:81");
  CHECK(found(names.lookup("fixed.test", 443)) == "127.0.0.6:443");
  CHECK(found(names.lookup("other.test", 81)) == "127.0.0.7:81");

  const std::vector<std::pair<std::string, std::string>> bad = {
      {"", "it is empty"},
      {".", "it is empty"},
      {"a..test", "empty or longer than 63 bytes"},
      {std::string(64, 'a') + ".test", "empty or longer than 63 bytes"},
      {std::string(100'000, 'a'), "longer than 253 bytes"},
      {"b\xc3\xbc.test", "write it in Punycode"},
      {std::string("a\0\n.test", 8), "\"a??.test\": it may hold only letters, digits, '-', '_' and '.'"},
      {"127.1", "malformed IPv4 address"},
      {"127.0.0.256", "malformed IPv4 address"}};
  for (const auto& [name, reason] : bad) {
    CHECK(fault(names.lookup(name)) == "argument");
    CHECK_THAT(found(names.lookup(name)), EndsWith(reason));
  }
  run_queued();
  CHECK(server.questions.empty());
}

TEST_CASE("a name in the hosts file is not asked for, in either family") {
  const loop own;
  const dns_server server;
  const resolver names = server.resolver();
  std::ifstream file("/etc/hosts");
  for (std::string line; std::getline(file, line);) {
    std::string ip;
    std::string name;
    if (std::istringstream(line) >> ip >> name && ip.starts_with("127.")) CHECK(fault(names.lookup(name)) == "none");
  }
  CHECK(server.questions.empty());
}

TEST_CASE("a resolver refuses options that make no sense") {
  const std::vector<resolver_options> cases = {{.name_servers = {"dns.test"}},
                                               {.name_servers = {"127.0.0.1:0"}},
                                               {.name_servers = {"unix:/run/dns"}},
                                               {.hosts = {{"a b", {"127.0.0.1"}}}},
                                               {.hosts = {{"a.test", {}}}},
                                               {.hosts = {{"a.test", {"127.0.0.1:80"}}}},
                                               {.timeout = 0s},
                                               {.attempts = 0},
                                               {.max_lookups = 0}};
  for (const resolver_options& options : cases) CHECK(thrown_kind([&] { return resolver(options); }) == "argument");
}

TEST_CASE("an answer is kept for its time to live, and no longer") {
  const dns_records four{.addresses = {"127.0.0.2", "::1"}, .ttl = 100};
  struct each_case {
    dns_records records;
    resolver_options options;
    std::chrono::seconds kept;
  };
  const std::vector<each_case> cases = {{four, {}, 100s},
                                        {four, {.max_ttl = 30s}, 30s},
                                        {{.addresses = four.addresses, .ttl = 100, .alias_ttl = 20}, {}, 20s},
                                        {{.rcode = 3}, {.negative_ttl = 9s}, 9s},
                                        {{.addresses = four.addresses, .ttl = 0}, {}, 0s},
                                        {{.addresses = four.addresses, .ttl = 0x8000'0000}, {}, 0s},
                                        {{.rcode = 2}, {}, 0s}};
  for (const each_case& each : cases) {
    test_loop own;
    dns_server server;
    server.zone["a.test"] = each.records;
    const resolver names = server.resolver(each.options);
    CHECK(asks(server, names, "a.test"));
    if (each.kept > 0s) {
      own.advance(each.kept - 1s);
      CHECK_FALSE(asks(server, names, "a.test"));
      own.advance(1s);
    }
    CHECK(asks(server, names, "a.test"));
  }
}

TEST_CASE("a full cache forgets the name that was used longest ago") {
  const test_loop own;
  dns_server server;
  const resolver names = server.resolver({.max_cached = 2});
  std::string asked;
  for (const char letter : std::string_view("abacab")) {
    if (asks(server, names, letter + std::string(".test"))) asked += letter;
  }
  CHECK(asked == "abcb");
}

TEST_CASE("lookups of one name share a query, which outlives a cancelled one") {
  const loop own;
  dns_server server;
  server.zone["a.test"] = {{"127.0.0.2"}};
  server.held_types = {"A", "AAAA"};
  const resolver names = server.resolver({.timeout = 1h});
  const auto first = names.lookup("a.test", 1);
  const auto second = names.lookup("A.test", 2);
  server.await_questions(2);
  std::jthread([&] { first.cancel(); }).join();
  CHECK(outcome(first) == cancelled);
  const auto third = names.lookup("a.test", 3);
  CHECK(stays_pending(second));
  server.release();
  CHECK(found(second) == "127.0.0.2:2");
  CHECK(found(third) == "127.0.0.2:3");
  CHECK(server.questions.size() == 2);
}

TEST_CASE("the last lookup to be cancelled leaves no descriptor, and a stopping loop ends the rest") {
  loop own;
  xfuture<std::vector<address>> left;
  {
    dns_server server;
    server.held_types = {"A", "AAAA"};
    const std::size_t before = open_descriptors();
    const auto lookup = server.resolver({.timeout = 1h}).lookup("a.test");
    server.await_questions(2);
    CHECK(waits_for(lookup) == "look up a.test");
    lookup.cancel();
    CHECK(outcome(lookup) == cancelled);
    CHECK(open_descriptors() == before);
    left = server.resolver({.timeout = 1h}).lookup("a.test");
    server.await_questions(4);
  }
  own.stop();
  CHECK(left.state() == cancelled);
}

TEST_CASE("a silent name server is asked again, and then the next one") {
  const loop own;
  dns_server silent;
  silent.held_types = {"A", "AAAA"};
  CHECK(found(silent.resolver({.timeout = 10ms, .attempts = 2}).lookup("a.test")) ==
        "timeout, look up a.test: no name server answered in time");
  silent.await_questions(4);

  dns_server second;
  second.zone["a.test"] = {{"127.0.0.2"}};
  const udp_socket deaf = bind_udp("[::1]:0");
  const resolver names = second.resolver({.name_servers = {deaf.local().text()}, .timeout = 20ms, .attempts = 10});
  CHECK(found(names.lookup("a.test")) == "127.0.0.2:0");
  CHECK(fault(deaf.receive()) == "none");
}

TEST_CASE("a lookup does not give up before each attempt has had its time") {
  const loop own;
  dns_server silent;
  silent.held_types = {"A", "AAAA"};
  const clock::time_point start = clock::now();
  CHECK(fault(silent.resolver({.timeout = 50ms, .attempts = 2}).lookup("a.test")) == "timeout");
  CHECK(clock::now() - start >= 100ms);
}

TEST_CASE("a large answer comes over TCP, and only so many of its addresses are kept") {
  const loop own;
  dns_server server;
  for (int last = 1; last <= 200; ++last)
    server.zone["big.test"].addresses.push_back("127.0.1." + std::to_string(last));
  CHECK(value(server.resolver().lookup("big.test")).size() == 64);
  CHECK(server.questions.back() == "A big.test over TCP");
}

TEST_CASE("a name server that breaks its TCP connection fails the lookup, and raises no signal") {
  loop own;
  descriptor over_tcp;
  udp_socket over_udp;
  while (!over_udp.valid()) {
    over_tcp = raw_socket(address::parse("127.0.0.1:0"), ::bind);
    thrown_kind([&] { over_udp = bind_udp(detail::native_address::local_end_of(over_tcp.get())); });
  }
  REQUIRE(::listen(over_tcp.get(), 2) == 0);
  const auto lookup =
      resolver({.name_servers = {over_udp.local().text()}, .timeout = 1h, .attempts = 1}).lookup("a.test");
  for (const packet& query : std::array{value(over_udp.receive()), value(over_udp.receive())}) {
    const std::string truncated_answer = query.data.text().replace(2, 1, "\x83");
    value(over_udp.send({truncated_answer, query.peer}));
  }
  for (pollfd arrival{over_tcp.get(), POLLIN, 0}; ::poll(&arrival, 1, 0) == 0;) own.step_for(10ms);

  // A reset after the end of the stream makes the next write meet a broken pipe.
  descriptor accepted(::accept(over_tcp.get(), nullptr, nullptr));
  raw_send(accepted, "\1\1");
  ::shutdown(accepted.get(), SHUT_WR);
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(accepted.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
  accepted = {};
  over_tcp = {};
  CHECK(fault(lookup) == "io");
}

TEST_CASE("a resolver that stays busy keeps to its own timeout and time to live") {
  const loop own;
  dns_server server;
  server.zone["a.test"] = {{"127.0.0.2"}};
  const resolver names = server.resolver({.timeout = 1h, .attempts = 1, .max_ttl = 0s});
  server.held_types = {"A", "AAAA"};
  const std::vector quick = {names.lookup("a.test"), names.lookup("b.test")};
  server.await_questions(4);
  sleep(5ms).get();
  server.release();
  server.held_types = {"A", "AAAA"};
  const auto busy = names.lookup("c.test");
  for (const auto& each : quick) found(each);

  const auto slow = names.lookup("a.test");
  CHECK(slow.wait_for(400ms) == wait_status::timeout);
  server.release();
  CHECK(found(slow) == "127.0.0.2:0");
  CHECK(fault(busy) == "not_found");
}

TEST_CASE("a lookup past the limit is refused at once, unless it can share a query") {
  const loop own;
  dns_server server;
  server.held_types = {"A", "AAAA"};
  const resolver names = server.resolver({.timeout = 1h, .max_lookups = 2});
  const std::vector admitted = {names.lookup("a.test"), names.lookup("b.test"), names.lookup("a.test")};
  CHECK(found(names.lookup("c.test")) == "again, look up c.test: too many lookups are under way");
  server.release();
  for (const auto& each : admitted) CHECK(fault(each) == "not_found");
  CHECK(fault(names.lookup("c.test")) == "not_found");
}

TEST_CASE("loops on several threads share one resolver and its cache") {
  const loop own;
  dns_server server;
  for (int at = 0; at < 20; ++at) server.zone[std::to_string(at) + ".test"] = {{"127.0.0.2", "::1"}};
  const resolver names = server.resolver();
  runtime workers(3);
  std::vector<xfuture<std::vector<address>>> lookups;
  for (std::size_t at = 0; at < 60; ++at) {
    lookups.push_back(workers.spawn([=] { return names.lookup(std::to_string(at % 20) + ".test"); }));
  }
  for (const auto& each : lookups) CHECK(found(each) == "[::1]:0 127.0.0.2:0");

  strings without_a_loop;
  std::jthread([&] {
    without_a_loop = {error_kind_of(names.lookup("7.test")), error_kind_of(names.lookup("new.test"))};
  }).join();
  CHECK(without_a_loop == strings{"none", "state"});
}

TEST_CASE("an address range holds the peers under its prefix") {
  const std::vector<std::tuple<const char*, const char*, bool>> cases = {{"10.0.0.0/8", "10.255.0.1:5", true},
                                                                         {"10.0.0.0/8", "11.0.0.0:5", false},
                                                                         {"172.16.0.0/12", "172.31.9.9:5", true},
                                                                         {"172.16.0.0/12", "172.32.0.0:5", false},
                                                                         {"127.0.0.1", "127.0.0.1:5", true},
                                                                         {"127.0.0.1", "127.0.0.2:5", false},
                                                                         {"0.0.0.0/0", "9.9.9.9:5", true},
                                                                         {"0.0.0.0/0", "[::]:5", false},
                                                                         {"fc00::/7", "[fd12::1]:5", true},
                                                                         {"fc00::/7", "[fe80::1]:5", false},
                                                                         {"::1", "[::1]:5", true},
                                                                         {"::/0", "unix:/a", false},
                                                                         {"unix", "unix:/a", true},
                                                                         {"unix", "0.0.0.0:0", false}};
  for (const auto& [range, peer, holds] : cases) {
    CAPTURE(range, peer);
    CHECK(address_range(range).contains(address::parse(peer)) == holds);
  }
  for (const char* bad : {"", "localhost", "10.0.0.0/33", "10.0.0.0/", "10.0.0.1/8", "::/129", "10.0.0.0:80", "10/8"}) {
    CHECK(thrown_kind([&] { return address_range(bad); }) == "argument");
  }
}

}  // namespace
}  // namespace xf::net::test
