// `relay`, between streams of every kind.
#include "tests/net/helpers.hpp"

namespace xf::net::test {
namespace {

/// client <-> inbound, the relay, outbound <-> server.
struct relayed {
  explicit relayed(const connection& both, const relay_options& options = {}) : client(both.near), inbound(both.far) {
    std::tie(outbound, server) = value(both.kind.connect({}));
    running = relay(inbound, outbound, options);
  }

  stream client;
  stream inbound;
  stream outbound;
  stream server;
  xfuture<relay_totals> running;
};

void check_both_were_cut(const connection& both, const relayed& ends) {
  for (const stream& inner : {ends.inbound, ends.outbound}) CHECK(thrown_kind([&] { inner.local(); }) == "closed");
  for (const stream& outer : {ends.client, ends.server}) {
    CHECK((value(receive_all(outer)).ending != "end" || !both.kind.shows_abort));
  }
}

TEST_CASE("a relay passes each half-close on, and counts the bytes") {
  on_each_connection([](connection& both) {
    const relayed ends(both);
    static_cast<void>(ends.client.send(pattern(mebibyte)));
    static_cast<void>(ends.client.shutdown_write());
    check_receives(ends.server, pattern(mebibyte).text());
    CHECK(stays_pending(ends.running));
    value(ends.server.send("answer"));
    static_cast<void>(ends.server.close());
    check_receives(ends.client, "answer");
    const relay_totals totals = value(ends.running);
    CHECK(totals.forward == mebibyte);
    CHECK(totals.backward == 6);
  });
}

TEST_CASE("a relay takes no more than its receiver does, while the other direction flows") {
  on_each_connection([](connection& both) {
    const relayed ends(both);
    const auto first = ends.client.send(flood());
    const auto second = first.then([&] { return ends.client.send(flood()); });
    for (int round = 0; round < 400; ++round) {
      value(ends.server.send("x"));
      CHECK(text(ends.client.receive()) == "x");
    }
    CHECK_FALSE(second.done());
    CHECK(ends.inbound.buffer().size() < 4 * mebibyte);
    ends.running.cancel();
    CHECK(outcome(ends.running) == cancelled);
    ends.client.abort();
    fault(second);
  });
}

TEST_CASE("a cancelled or idle relay aborts both streams before it ends") {
  const bool idle = GENERATE(false, true);
  on_each_connection([&](connection& both) {
    const relayed ends(both, {.idle_timeout = idle ? 10ms : 1h});
    if (!idle) ends.running.cancel();
    CHECK(fault(ends.running) == (idle ? "timeout" : "cancelled"));
    check_both_were_cut(both, ends);
  });
}

TEST_CASE("a relay passes a reset on as a reset") {
  on_each_connection([](connection& both) {
    if (!both.kind.shows_abort) return;
    const relayed ends(both);
    value(ends.server.send("half"));
    CHECK(text(ends.client.receive()) == "half");
    ends.server.abort();
    CHECK(fault(ends.running) == "io");
    check_both_were_cut(both, ends);
  });
}

TEST_CASE("a relay whose two peers are lost at once fails, and logs nothing") {
  const captured_log log;
  {
    const test_loop own;
    const auto [client, inbound] = make_pipe();
    const auto [outbound, server] = make_pipe();
    client.abort();
    server.abort();
    run_queued();
    CHECK(fault(relay(inbound, outbound)) == "io");
  }
  CHECK(log.lines.empty());
}

TEST_CASE("traffic in either direction keeps a relay from being idle") {
  test_loop own;
  const auto [client, inbound] = make_pipe();
  const auto [outbound, server] = make_pipe();
  CHECK(fault(relay(client, client)) == "argument");
  const auto running = relay(inbound, outbound, {.idle_timeout = 10s});
  for (const stream& sender : {client, client, server, server}) {
    own.advance(9s);
    value(sender.send("x"));
  }
  CHECK(fault(running) == "timeout");
  CHECK(own.elapsed() == 46s);
}

}  // namespace
}  // namespace xf::net::test
