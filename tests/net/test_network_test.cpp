// What the in-memory network does beyond the conformance suite.
#include "core/internal/loop_core.hpp"
#include "tests/net/helpers.hpp"

namespace xf::net::test {
namespace {

const address remote = address::parse("192.0.2.1:80");

struct scene {
  explicit scene(const test_network_options& options = {}) : network(options) {}

  stream_pair connect() const {
    stream client = value(dial(remote));
    return {std::move(client), value(server.accept())};
  }

  test_loop own;
  test_network network;
  listener server = listen(remote);
};

bool comes_to_rest(loop& own) {
  for (int steps = 0; steps < 10'000; ++steps) {
    if (!own.step()) return true;
  }
  return false;
}

TEST_CASE("a test network opens no socket, and gives both ends their addresses") {
  const test_loop own;
  const std::size_t before = open_descriptors();
  const test_network network;
  const auto [where, target, client_host] = GENERATE(table<std::string, std::string, std::string>({
      {"192.0.2.1:80", "192.0.2.1:80", "127.0.0.1"},
      {"0.0.0.0:80", "192.0.2.2:80", "127.0.0.1"},
      {"[::]:80", "192.0.2.2:80", "127.0.0.1"},
      {"[::]:80", "[2001:db8::1]:80", "::1"},
      {"unix:/no/such/folder", "unix:/no/such/folder", ""},
  }));
  const listener server = listen(where);
  const stream client = value(dial(target));
  const stream accepted = value(server.accept());
  CHECK(server.local().text() == where);
  CHECK(client.peer().text() == target);
  CHECK(accepted.local() == client.peer());
  CHECK(accepted.peer() == client.local());
  CHECK(client.local().host() == client_host);
  CHECK(open_descriptors() == before);
}

TEST_CASE("on a test network 0.0.0.0 and [::] share a port, and each gets its own family") {
  const test_loop own;
  const test_network network;
  const bool ipv4_first = GENERATE(false, true);
  const listener first = listen(ipv4_first ? "0.0.0.0:80" : "[::]:80");
  const listener second = listen(ipv4_first ? "[::]:80" : "0.0.0.0:80");
  for (int round = 0; round < 8; ++round) {
    const stream over_ipv4 = value(dial("192.0.2.2:80"));
    const stream over_ipv6 = value(dial("[2001:db8::1]:80"));
    CHECK(value((ipv4_first ? first : second).accept()).peer() == over_ipv4.local());
    CHECK(value((ipv4_first ? second : first).accept()).peer() == over_ipv6.local());
  }
}

TEST_CASE("on a test network an address has one listener unless all share it, and a dial elsewhere is refused") {
  scene s;
  for (const char* taken : {"192.0.2.1:80", "0.0.0.0:80", "[::]:80"}) {
    CHECK(thrown_kind([&] { listen(taken, {.reuse_port = true}); }) == "io");
  }
  const std::array chosen = {listen("127.0.0.1:0"), listen("127.0.0.1:0")};
  CHECK(chosen[0].local().port() != 0);
  CHECK(chosen[0].local() != chosen[1].local());
  CHECK(message_of(dial("192.0.2.2:80")) == "dial 192.0.2.2:80: Connection refused");

  const stream unaccepted = value(dial(remote));
  value(s.server.close());
  CHECK(fault(unaccepted.receive()) == "io");
  CHECK(dial(remote).result().error().code() == std::errc::connection_refused);

  const std::array sharing = {listen(remote, {.reuse_port = true}), listen(remote, {.reuse_port = true})};
  for (int count = 0; count < 20; ++count) value(dial(remote));
  for (const listener& each : sharing) CHECK(each.try_accept());
}

TEST_CASE("a dial, bytes and an end each take the delay") {
  scene s({.delay = 40ms});
  const auto [client, accepted] = s.connect();
  CHECK(s.own.elapsed() == 40ms);
  value(client.send("ping"));
  CHECK(text(accepted.receive()) == "ping");
  CHECK(s.own.elapsed() == 80ms);
  value(accepted.close());
  CHECK(text(client.receive()) == "(end)");
  CHECK(s.own.elapsed() == 120ms);
}

// When each piece came and how large it was, and how each connection ended.
strings history(std::uint64_t seed) {
  const scene s(
      {.seed = seed, .jitter = 5ms, .max_read = 50, .window = 100, .refusal_chance = .2, .reset_chance = .05});
  strings events;
  for (int count = 0; count < 30; ++count) {
    const auto dialling = dial(remote);
    if (fault(dialling) != "none") {
      events.emplace_back("refused");
      continue;
    }
    const stream accepted = value(s.server.accept());
    value(dialling.get().send(pattern(500)));
    const auto gone = dialling.get().close();
    std::string got;
    auto next = accepted.receive();
    for (; fault(next) == "none" && next.get(); next = accepted.receive()) {
      CHECK(next.get()->size() <= 50);
      got += next.get()->view();
      events.push_back(std::to_string(s.own.elapsed().count()) + ' ' + std::to_string(got.size()));
    }
    const bool whole = fault(next) == "none";
    CHECK(whole == (got.size() == 500));
    CHECK(flood().view().starts_with(got));
    events.emplace_back(whole ? "whole" : "reset");
    fault(gone);
  }
  return events;
}

TEST_CASE("a seed repeats its delays, short reads, refusals and resets") {
  const strings first = history(1);
  for (const char* ending : {"refused", "whole", "reset"}) CHECK(std::ranges::count(first, ending) > 0);
  CHECK(history(1) == first);
  CHECK(history(2) != first);
}

TEST_CASE("a task that keeps receiving sees each short read by itself") {
  const scene s({.max_read = 1});
  const auto [client, accepted] = s.connect();
  value(client.send("abc"));
  const auto pieces = [](stream from) -> xfuture<strings> {
    strings all;
    while (all.size() < 3) all.push_back((co_await from.receive())->text());
    co_return all;
  };
  CHECK(value(pieces(accepted)) == strings{"a", "b", "c"});
}

TEST_CASE("a frozen address answers no dial and carries nothing, until it thaws") {
  scene s;
  const auto [client, accepted] = s.connect();
  const address frozen = address::parse(GENERATE(as<std::string>(), "192.0.2.1:80", "0.0.0.0:80"));
  s.network.freeze(frozen);
  value(client.send("up"));
  value(accepted.send("down"));
  const std::array receives = {accepted.receive(), client.receive()};
  CHECK(message_of(dial(remote, {.timeout = 5s})) == "dial 192.0.2.1:80: no answer in time");
  CHECK(s.own.elapsed() == 5s);
  CHECK(dial(remote, {.timeout = 1h}).result().error().code() == std::errc::timed_out);
  CHECK(s.own.elapsed() == 5s + 127s);
  CHECK(fault(connect_through("192.0.2.1:81", {})) == "none");

  const std::array dials = {dial(remote), dial(remote)};
  s.own.advance(2s);
  dials[0].cancel();
  CHECK(outcome(dials[0]) == cancelled);
  for (const auto& each : receives) CHECK_FALSE(each.done());
  s.network.thaw(frozen);
  CHECK(text(receives[0]) == "up");
  CHECK(text(receives[1]) == "down");
  CHECK(outcome(dials[1]) == succeeded);
}

TEST_CASE("a peer that takes nothing is aborted no sooner than the time limit, and at most a quarter later") {
  const test_loop own;
  const auto [near, far] = make_pipe();
  const bool closes = GENERATE(false, true);
  const auto send = near.send(flood());
  CHECK(error_kind_of(closes ? near.close() : send) == "timeout");
  CHECK(error_kind_of(send) == "timeout");
  CHECK(own.elapsed() >= (closes ? 30s : 60s));
  CHECK(own.elapsed() <= (closes ? 30s : 75s) + 100ms);
}

TEST_CASE("a dial to a full backlog goes through once there is room, or ends closed with its loop") {
  scene s;
  const listener narrow = listen("192.0.2.1:81", {.backlog = 1});
  const std::array dials = {dial(narrow.local()), dial(narrow.local()), dial(narrow.local())};
  s.own.advance(2s);
  CHECK_FALSE(dials[1].done());
  value(narrow.accept());
  CHECK(outcome(dials[1]) == succeeded);
  s.own.stop();
  CHECK(dials[2].state() == closed);
  CHECK(s.network.open_ends() == 0);
}

TEST_CASE("queued and waiting sends may fill max_unsent exactly") {
  const scene s;
  const stream client = value(dial(remote, {.stream = {.high_water = 1000, .max_unsent = 10'000}}));
  const stream accepted = value(s.server.accept());
  const std::array ahead = {client.send(pattern(1000)), client.send(pattern(1000))};
  // The second waits, and so counts 256 bytes extra.
  const auto over = client.send(pattern(7745));
  const auto exact = client.send(pattern(7744));
  CHECK(fault(over) == "again");
  CHECK(fault(accepted.receive_exactly(9744)) == "none");
  for (const auto& each : {ahead[0], ahead[1], exact}) CHECK(fault(each) == "none");
}

TEST_CASE("a reset of an address fails both ends of its connections, and no other") {
  scene s;
  const auto [client, accepted] = s.connect();
  const auto [other, its_peer] = value(connect_through("192.0.2.1:81", {}));
  CHECK(s.network.open_ends() == 4);
  s.network.reset(remote);
  CHECK(message_of(client.receive()) == "receive from 192.0.2.1:80: Connection reset by peer");
  CHECK(fault(accepted.receive()) == "io");
  CHECK(s.network.open_ends() == 2);
  value(other.send("fine"));
  CHECK(text(its_peer.receive()) == "fine");
}

TEST_CASE("closing with bytes unread resets the peer, as TCP does") {
  const scene s;
  const stream client = value(dial(remote));
  value(client.send("unread"));
  value(client.wait(stream_condition::drained));
  s.server.try_accept().reset();
  CHECK(fault(client.receive()) == "io");
}

TEST_CASE("a loop has nothing to wait for in memory, but has on a socket") {
  test_loop own;
  const auto [near, far] = make_pipe();
  std::optional<test_network> network(std::in_place);
  const listener server = listen(remote);
  const stream client = value(dial(remote));
  const std::vector<any_future> waits = {near.receive(), client.receive(), server.accept(), server.accept()};
  CHECK(comes_to_rest(own));

  network.reset();
  const listener real = listen("127.0.0.1:0");
  CHECK(xf::detail::loop_core::current("").expects_work());
  const stream_pair ends = connect_through(new_abstract_address(), {}).get();
  value(real.close());
  run_queued();
  CHECK(xf::detail::loop_core::current("").expects_work());
}

TEST_CASE("misuse of a test network is refused with an error") {
  CHECK(thrown_kind([] { test_network(); }) == "state");
  const test_loop own;
  for (const test_network_options& bad : std::vector<test_network_options>{
           {.delay = -1s}, {.jitter = 25h}, {.window = 0}, {.refusal_chance = 1.5}, {.reset_chance = -1}}) {
    CHECK(thrown_kind([&] { const test_network network(bad); }) == "argument");
  }
  const test_network network;
  CHECK(thrown_kind([] { test_network(); }) == "state");
  CHECK(thrown_kind([] { listen(address()); }) == "argument");
  CHECK(fault(dial(address())) == "argument");
  CHECK(fault(dial(remote, {.stream = {.read_buffer = 0}})) == "argument");
}

}  // namespace
}  // namespace xf::net::test
