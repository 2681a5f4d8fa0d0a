// The client of docs/guides/own-protocol.md, which the build takes from that page.
#include <pipeline.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "tests/support/catch.hpp"

namespace {

// Says each line back, but answers "long" with too much.
xfuture<void> echo_lines(net::stream peer) {
  while (const auto line = co_await peer.receive_until("\n")) {
    if (line->view() == "long\n") co_await peer.send(std::string(100'000, 'x'));
    co_await peer.send(*line);
  }
}

struct shared_connection {
  explicit shared_connection(const net::test_network_options& options, const net::stream_options& limits = {})
      : loop({.strict = options.seed % 2 == 0}), network(options), stream(net::dial(place, {.stream = limits}).get()) {}

  xf::test_loop loop;
  net::test_network network;
  net::address place = net::address::parse("192.0.2.1:7");
  net::listener listener = net::listen(place);
  net::stream stream;
  xfuture<void> server = listener.accept().then(echo_lines).on_error([](const xf::error& /*reset*/) {});
};

// Its line arrives in the very turn in which the client's timeout fires, as a socket's can on a busy loop.
struct late_server final : net::transport {
  xfuture<std::optional<xf::bytes>> receive() override {
    return xf::sleep(5s).then([] { return std::optional<xf::bytes>("late\n"); });
  }
  xfuture<void> send(xf::bytes /*data*/) override { return xf::resolved(); }
  xfuture<void> shutdown_write() override { return xf::resolved(); }
  void abort() noexcept override {}
};

struct tally {
  int right = 0;
  int wrong = 0;
  int abandoned = 0;
  int failed = 0;
};

xfuture<void> ask_often(net::stream stream, int caller, std::mt19937_64& chance, tally& seen) {
  for (int round = 0; round < 10; ++round) {
    const std::string request = std::to_string(caller) + '.' + std::to_string(round);
    const xfuture<std::string> asked = ask(stream, request);
    co_await xf::wait(asked, xf::clock::after(1ms * (chance() % 60)));
    asked.cancel();
    const xf::result<std::string> reply = co_await xf::settle(asked);
    if (reply) {
      ++(*reply == request ? seen.right : seen.wrong);
    } else {
      ++(reply.state() == xf::future_state::cancelled ? seen.abandoned : seen.failed);
    }
  }
}

tally crowd_on(double reset_chance) {
  tally seen;
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    const shared_connection link({.seed = seed, .jitter = 20ms, .max_read = 5, .reset_chance = reset_chance});
    std::mt19937_64 chance(seed);
    std::vector<xfuture<void>> callers;
    for (int caller = 0; caller < 8; ++caller) callers.push_back(ask_often(link.stream, caller, chance, seen));
    xf::gather(callers).get();
  }
  return seen;
}

}  // namespace

TEST_CASE("callers that give up do not shift the replies of the others") {
  const tally seen = crowd_on(0);
  CHECK(seen.wrong == 0);
  CHECK(seen.failed == 0);
  CHECK(seen.right > 100);
  CHECK(seen.abandoned > 100);
}

TEST_CASE("nobody gets another's reply on a connection that is reset") {
  const tally seen = crowd_on(0.02);
  CHECK(seen.wrong == 0);
  CHECK(seen.right > 100);
  CHECK(seen.failed > 100);
}

TEST_CASE("a broken connection fails all who wait, and those who come later") {
  shared_connection link({.seed = GENERATE(1U, 2U), .delay = 10ms});
  const std::vector waiting = {ask(link.stream, "a"), ask(link.stream, "b"), ask(link.stream, "c")};
  link.network.reset(link.place);
  for (const auto& each : waiting) CHECK_FALSE(each.result());
  CHECK_FALSE(ask(link.stream, "d").result());
  CHECK(link.loop.elapsed() < 1s);
}

TEST_CASE("a silent server loses its connection even if the caller has left") {
  shared_connection link({.seed = GENERATE(1U, 2U)});
  link.network.freeze(link.place);
  ask(link.stream, "a").cancel();
  link.loop.advance(4s);
  CHECK_FALSE(ask(link.stream, "b").result());
  CHECK(link.loop.elapsed() < 6s);
}

TEST_CASE("a reply that comes just as its time runs out does not go to the next caller") {
  xf::test_loop loop({.strict = GENERATE(false, true)});
  const net::stream stream = net::make_stream(std::make_unique<late_server>());
  const xfuture<std::string> late = ask(stream, "late");
  loop.advance(1s);
  CHECK_FALSE(ask(stream, "next").result());
  const xf::result<std::string> own = late.result();
  CHECK((own ? *own == "late" : own.error().is(xf::error_kind::timeout)));
}

TEST_CASE("a request that cannot be sent, or a reply that is too long, ends the connection") {
  const std::string request = GENERATE(std::string(2000, 'x'), std::string("long"));
  const shared_connection link({.seed = GENERATE(1U, 2U)}, {.high_water = 100, .max_unsent = 1000});
  const std::vector asked = {ask(link.stream, std::string(500, 'a')), ask(link.stream, request), ask(link.stream, "b")};
  static_cast<void>(asked[0].result());
  CHECK_FALSE(asked[1].result());
  CHECK_FALSE(asked[2].result());
}

TEST_CASE("a request of two lines is refused, and the connection goes on") {
  const shared_connection link({});
  CHECK(ask(link.stream, "a\nb").result().error().is(xf::error_kind::argument));
  CHECK(ask(link.stream, "c").get() == "c");
}
