// Dialling by name: the race of addresses, the deadline, and the callback form.
#include "core/internal/loop_core.hpp"
#include "tests/net/dns_server.hpp"
#include "tests/net/raw_socket.hpp"

namespace xf::net::test {
namespace {

using phases = std::vector<dial_phase>;

/// One port on several loopback addresses, each of which answers a dial in its own way.
class hosts {
 public:
  static constexpr const char* open_ipv4 = "127.0.0.2";
  static constexpr const char* refusing = "127.0.0.3";
  static constexpr const char* silent = "127.0.0.4";
  static constexpr const char* open_ipv6 = "::1";

  hosts() {
    while (thrown_kind([&] { bind_all(); }) != "none") {
    }
    fills_the_backlog_ = raw_client(silent_);
  }

  std::string target() const { return "a.test" + port_; }
  std::string at(const std::string& ip) const { return ip + port_; }

  net::listener ipv4;
  net::listener ipv6;

 private:
  void bind_all() {
    ipv4 = listen(std::string(open_ipv4) + ":0");
    port_ = ':' + std::to_string(ipv4.local().port());
    ipv6 = listen(at("[::1]"));
    silent_ = listen(at(silent), {.backlog = 0});
    // Another program may have the port at one of these.
    for (const char* ip : {refusing, "127.0.0.1"}) value(listen(at(ip)).close());
  }

  std::string port_;
  net::listener silent_;
  descriptor fills_the_backlog_;
};

dial_options fixed_to(const strings& addresses, clock::duration attempt_delay = 1h) {
  return {.resolver = resolver({.hosts = {{"*", addresses}}}), .attempt_delay = attempt_delay};
}

dial_options noting(phases& seen, dial_options options) {
  options.on_phase = [&seen](dial_phase phase) { seen.push_back(phase); };
  return options;
}

std::string reached(xfuture<stream> dialling) {
  const stream connected = value(std::move(dialling));
  value(connected.close());
  return connected.peer().host();
}

TEST_CASE("a dial tries the families in turn, and moves on at once after a refusal") {
  const loop own;
  const hosts each;
  CHECK(reached(dial(each.target(), fixed_to({hosts::open_ipv4, hosts::open_ipv6}))) == hosts::open_ipv4);
  CHECK(reached(dial(each.target(), fixed_to({hosts::refusing, hosts::open_ipv4}))) == hosts::open_ipv4);
  CHECK(reached(dial(each.target(), fixed_to({hosts::refusing, hosts::open_ipv4, hosts::open_ipv6}))) ==
        hosts::open_ipv6);
}

TEST_CASE("a silent address has its delay alone, and is closed when the next one wins") {
  const loop own;
  const hosts each;
  const std::size_t before = open_descriptors();
  const auto alone = dial(each.target(), fixed_to({hosts::silent, hosts::open_ipv4}));
  CHECK(stays_pending(alone));
  CHECK(open_descriptors() == before + 1);
  CHECK(waits_for(alone) == "dial " + each.target() + ": connect");
  alone.cancel();
  CHECK(outcome(alone) == cancelled);

  const auto raced = dial(each.target(), fixed_to({hosts::silent, hosts::open_ipv4}, 5ms));
  CHECK(outcome(raced) == succeeded);
  CHECK(open_descriptors() == before + 1);
  CHECK(reached(raced) == hosts::open_ipv4);

  // With no delay, several connect in the same turn.
  const auto tied = dial(each.target(), fixed_to({hosts::open_ipv4, hosts::open_ipv6, hosts::open_ipv4}, 0s));
  CHECK(outcome(tied) == succeeded);
  CHECK(open_descriptors() == before + 1);
}

TEST_CASE("a dial waits a moment for the IPv6 answer, and not at all for the IPv4 one") {
  test_loop own;
  const hosts each;
  dns_server server;
  server.zone["a.test"] = {{hosts::open_ipv4, hosts::open_ipv6}};
  phases seen;
  const auto dial_while_holding = [&](const std::string& type) {
    const xf::detail::outside_work frozen;
    server.held_types = {type};
    seen.clear();
    const resolver names = server.resolver({.timeout = 1h});
    auto dialling = dial(each.target(), noting(seen, {.resolver = names}));
    // A later question's answer comes behind the first one's.
    server.await_questions(server.questions.size() + 2);
    server.held_types.clear();
    CHECK(fault(names.lookup("later.test")) == "not_found");
    run_queued();
    return dialling;
  };
  const auto reached_at_once = [](const xfuture<stream>& dialling) {
    const xf::detail::outside_work frozen;
    return reached(dialling);
  };

  CHECK(reached_at_once(dial_while_holding("A")) == hosts::open_ipv6);
  CHECK(seen == phases{dial_phase::dns, dial_phase::connect});

  const auto patient = dial_while_holding("AAAA");
  own.advance(49ms);
  CHECK(seen == phases{dial_phase::dns});
  server.release();
  CHECK(reached_at_once(patient) == hosts::open_ipv6);

  const auto let_down = dial_while_holding("AAAA");
  own.advance(50ms);
  CHECK(reached_at_once(let_down) == hosts::open_ipv4);
}

TEST_CASE("an answer that comes after the other family has failed still counts") {
  const loop own;
  const hosts each;
  dns_server server;
  server.zone["a.test"] = {{hosts::refusing, hosts::open_ipv6}};
  server.held_types = {"AAAA"};
  const auto connecting = make_promise<void>();
  const auto note = [&](dial_phase phase) { return phase == dial_phase::connect && connecting.promise.resolve(); };
  const auto dialling = dial(each.target(), {.resolver = server.resolver({.timeout = 1h}), .on_phase = note});
  outcome(connecting.future);
  CHECK(stays_pending(dialling));
  server.release();
  CHECK(reached(dialling) == hosts::open_ipv6);
}

TEST_CASE("a failed dial names the host, the phase and the cause, and leaves no descriptor") {
  const loop own;
  const hosts each;
  dns_server server;
  const std::size_t before = open_descriptors();
  const auto check_fails = [&](dial_options options, dial_phase last, const std::string& kind, const std::string& why) {
    phases seen;
    const auto dialling = dial(each.target(), noting(seen, std::move(options)));
    CHECK(fault(dialling) == kind);
    CHECK(message_of(dialling) == "dial " + each.target() + ": " + why);
    CHECK(seen.back() == last);
    CHECK(open_descriptors() == before);
    return dialling.result().error();
  };
  check_fails({.resolver = server.resolver()}, dial_phase::dns, "not_found", "DNS: no such name");
  CHECK(check_fails(fixed_to({hosts::refusing}), dial_phase::connect, "io",
                    "connect to " + each.at(hosts::refusing) + ": Connection refused")
            .code() == std::errc::connection_refused);

  dial_options hurried = fixed_to({hosts::silent, hosts::refusing}, 0s);
  hurried.timeout = 200ms;
  check_fails(hurried, dial_phase::connect, "timeout", "connect to " + each.at(hosts::silent) + ": no answer in time");
  server.held_types = {"A", "AAAA"};
  check_fails({.timeout = 20ms, .resolver = server.resolver()}, dial_phase::dns, "timeout", "DNS: no answer in time");

  for (const char* bad : {"a.test", "a b:80", "a.test:port", "http://a.test:80", "[a.test]:80", "127.1:80"}) {
    CHECK(fault(dial(bad, fixed_to({hosts::refusing}))) == "argument");
  }
  CHECK(fault(dial(each.target(), fixed_to({hosts::refusing}, -1s))) == "argument");
}

TEST_CASE("a dial by name can be cancelled on any turn, and leaves nothing behind") {
  loop own;
  const hosts each;
  dns_server server;
  server.zone["a.test"] = {{hosts::silent, hosts::silent}};
  const std::size_t before = open_descriptors();
  phases seen;
  for (int turns = 0, while_connecting = 0; while_connecting < 4; ++turns) {
    seen.clear();
    const auto dialling = dial(each.target(), noting(seen, {.resolver = server.resolver(), .attempt_delay = 0s}));
    for (int turn = 0; turn < turns; ++turn) spawn([] {}).get();
    std::jthread([&] { dialling.cancel(); }).join();
    CHECK(outcome(dialling) == cancelled);
    CHECK(open_descriptors() == before);
    if (seen.back() == dial_phase::connect) ++while_connecting;
  }
}

TEST_CASE("the callback form reports once, from the loop, however the dial ends") {
  loop own;
  const hosts each;
  const udp_socket deaf = bind_udp("127.0.0.1:0");
  strings endings;
  xpromise<void> reported;
  const auto start = [&](const std::string& target, const dial_options& options) {
    const std::size_t earlier = endings.size();
    canceller stop = dial(target, options, [&](const result<stream>& ended) {
      endings.emplace_back(to_string(ended.state()));
      reported.resolve();
    });
    CHECK(endings.size() == earlier);
    return stop;
  };
  const auto await_report = [&] {
    auto next = make_promise<void>();
    reported = next.promise;
    outcome(next.future);
  };

  start(each.target(), fixed_to({hosts::open_ipv4}));
  await_report();
  start("no port", {});
  await_report();
  start(each.target(), fixed_to({hosts::silent})).cancel();
  await_report();
  CHECK(thrown_kind([&] { dial(each.at(hosts::open_ipv4), {}, {}); }) == "argument");

  start(each.target(), fixed_to({hosts::silent}));
  start(each.target(), {.resolver = resolver({.name_servers = {deaf.local().text()}})});
  own.stop();
  CHECK(endings == strings{"resolved", "failed", "cancelled", "closed", "closed"});
  CHECK(thrown_kind([&] { start(each.at(hosts::open_ipv4), {}); }) == "state");
}

TEST_CASE("localhost is either family") {
  const loop own;
  const hosts each;
  CHECK(reached(dial(each.at("localhost"))) == hosts::open_ipv6);
}

}  // namespace
}  // namespace xf::net::test
