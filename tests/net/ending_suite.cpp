// How every kind of stream ends.
#include <array>

#include "tests/net/helpers.hpp"

namespace xf::net::test {
namespace {

using enum stream_condition;

// One future of each kind that waits for the peer, on a stream that nobody reads from or sends to.
std::vector<any_future> blocked_operations(const stream& on) {
  return {on.send(flood()),       on.send("next"),   on.receive(),      on.receive_exactly(2),
          on.receive_until("\n"), on.wait(readable), on.wait(writable), on.wait(ended)};
}

void check_all_closed(const stream& on) {
  CHECK(outcome(on.send("late")) == closed);
  CHECK(outcome(on.receive()) == closed);
  CHECK(outcome(on.receive_exactly(1)) == closed);
  CHECK(outcome(on.receive_until("\n")) == closed);
  CHECK(outcome(on.wait(readable)) == closed);
  CHECK(outcome(on.wait(writable)) == closed);
  CHECK(outcome(on.wait(ended)) == closed);
  CHECK(outcome(on.shutdown_write()) == closed);
}

TEST_CASE("a half-close comes after all that was sent, and leaves the other way open") {
  on_each_connection([](connection& c) {
    const auto send = c.near.send(flood());
    const auto finished = c.near.shutdown_write();
    CHECK(stays_pending(finished));
    CHECK_THAT(message_of(c.near.send("late")), Catch::Matchers::EndsWith("the stream is closed for sending"));
    CHECK(thrown_kind([&] { c.near.try_send("late"); }) == "closed");
    check_receives(c.far, flood().view());
    value(send);
    value(finished);
    value(c.near.shutdown_write());

    const auto reply = c.far.send(flood());
    const auto gone = c.far.close();
    check_receives(c.near, flood().view());
    value(reply);
    value(gone);
  });
}

TEST_CASE("close sends what is queued, and ends the receives") {
  on_each_connection(sends_behind_a_flood, [](connection& c) {
    const auto receive = c.near.receive();
    const std::array sends = {c.near.send(flood()), c.near.send("last")};
    const std::array closes = {c.near.close(), c.near.close()};
    CHECK(outcome(receive) == closed);
    check_all_closed(c.near);
    CHECK(stays_pending(closes[0]));
    check_receives(c.far, flood().text() + "last");
    for (const auto& each : sends) value(each);
    for (const auto& each : closes) value(each);
    value(c.near.close());
    check_all_closed(c.near);
  });
}

TEST_CASE("close gives up at its deadline") {
  on_each_connection({.close_timeout = 30ms}, [](connection& c) {
    const auto send = c.near.send(flood());
    const auto gone = c.near.close();
    CHECK(fault(gone) == "timeout");
    CHECK_THAT(message_of(gone), Catch::Matchers::EndsWith("the peer did not take what was queued"));
    CHECK(fault(send) == "timeout");
    if (c.kind.shows_abort) CHECK(value(receive_all(c.far)).ending != "end");
  });
}

TEST_CASE("two peers that both send and close do not wait for each other") {
  on_each_connection({.close_timeout = 1h}, [](connection& c) {
    const std::array sends = {c.near.send(flood()), c.far.send(flood())};
    run_queued();
    const std::array closes = {c.near.close(), c.far.close()};
    for (const auto& each : closes) CHECK(fault(each) != "timeout");
    for (const auto& each : sends) CHECK(fault(each) != "timeout");
  });
}

TEST_CASE("cancelling a close or a half-close, on any thread, only ends the wait") {
  const auto end = GENERATE(&stream::close, &stream::shutdown_write);
  const bool elsewhere = GENERATE(false, true);
  on_each_connection([&](connection& c) {
    value(c.near.send("queued"));
    xfuture<void> wait;
    const auto end_and_cancel = [&] {
      wait = (c.near.*end)();
      wait.cancel();
    };
    elsewhere ? std::jthread(end_and_cancel).join() : end_and_cancel();
    CHECK(outcome(wait) == cancelled);
    check_receives(c.far, "queued");
  });
}

TEST_CASE("abort, on any thread, discards what is queued and ends every operation") {
  const bool elsewhere = GENERATE(false, true);
  on_each_connection(sends_behind_a_flood, [&](connection& c) {
    const std::vector<any_future> blocked = blocked_operations(c.near);
    const auto all_out = c.near.wait(drained);
    value(c.far.wait(readable));
    const auto abort = [&] { c.near.abort(); };
    elsewhere ? std::jthread(abort).join() : abort();
    for (const any_future& each : blocked) CHECK(outcome(each) == closed);
    CHECK(outcome(all_out) == closed);
    check_all_closed(c.near);
    CHECK(outcome(c.near.close()) == closed);
    c.near.abort();

    const delivery all = value(receive_all(c.far));
    CHECK(all.data.size() < flood().size());
    if (c.kind.shows_abort) CHECK(all.ending != "end");
  });
}

TEST_CASE("abort cuts a close short") {
  on_each_connection({.close_timeout = 1h}, [](connection& c) {
    const auto send = c.near.send(flood());
    const auto gone = c.near.close();
    CHECK(stays_pending(gone));
    c.near.abort();
    CHECK(outcome(gone) == closed);
    CHECK(outcome(send) == closed);
  });
}

TEST_CASE("bytes that came before a reset are delivered before its error") {
  on_each_connection([](connection& c) {
    value(c.near.send("before"));
    value(c.far.wait(readable));
    c.near.abort();
    const std::string ending = fault(c.far.wait(ended));
    CHECK(text(c.far.receive()) == "before");
    CHECK(fault(c.far.receive()) == ending);
    if (c.kind.shows_abort) CHECK(ending != "none");
  });
}

TEST_CASE("a reset is seen while reading is paused") {
  on_each_connection({.read_buffer = kibibyte}, [](connection& c) {
    if (!c.kind.shows_abort || !c.kind.sees_reset_while_idle) return;
    const auto send = c.near.send(flood());
    value(c.far.wait(readable));
    const auto end = c.far.wait(ended);
    for (int round = 0; round < 20; ++round) run_queued();
    c.near.abort();
    CHECK(fault(end) == "io");
    CHECK(fault(c.far.send("late")) == "io");
    const delivery all = value(receive_all(c.far));
    CHECK(flood().view().starts_with(all.data));
    CHECK(all.ending != "end");
  });
}

TEST_CASE("a reset ends the sends that wait, also after the peer has finished sending") {
  const bool after_end = GENERATE(false, true);
  on_each_connection(sends_behind_a_flood, [&](connection& c) {
    if (after_end) {
      value(c.near.shutdown_write());
      value(c.far.wait(ended));
    }
    const std::array waits = {c.far.send(flood()), c.far.send("next"), c.far.wait(writable), c.far.wait(drained)};
    value(c.near.wait(readable));
    run_queued();
    c.near.abort();
    for (const auto& each : waits) CHECK(fault(each) == "io");
    CHECK(thrown_kind([&] { c.far.try_send("late"); }) == "io");
    CHECK(fault(c.far.close()) == "io");
  });
}

TEST_CASE("a reset after the peer's end is seen by a stream that is idle") {
  on_each_connection([](connection& c) {
    if (!c.kind.shows_abort || !c.kind.sees_reset_while_idle) return;
    value(c.near.shutdown_write());
    CHECK(text(c.far.receive()) == "(end)");
    run_queued();
    c.near.abort();
    for (const auto until = clock::after(10s); fault(c.far.wait(writable)) == "none" && clock::now() < until;) {
      sleep(1ms).get();
    }
    CHECK(fault(c.far.wait(writable)) == "io");
    CHECK(text(c.far.receive()) == "(end)");
  });
}

TEST_CASE("sending to a peer that has closed fails, and what it sent is still delivered") {
  on_each_connection([](connection& c) {
    value(c.near.send("farewell"));
    value(c.near.close());
    CHECK(fault(c.far.send(flood())) == "io");
    CHECK(text(c.far.receive_exactly(8)) == "farewell");
  });
}

TEST_CASE("dropping the last handle, on any thread, closes the stream") {
  const bool elsewhere = GENERATE(false, true);
  on_each_connection([&](connection& c) {
    value(c.near.send(pattern(200 * kibibyte)));
    stream copy = std::exchange(c.near, {});
    value(copy.send("still open"));
    const auto drop = [&] { copy = {}; };
    elsewhere ? std::jthread(drop).join() : drop();
    check_receives(c.far, pattern(200 * kibibyte).text() + "still open");
  });
}

TEST_CASE("a pending operation keeps its stream open, and an ended one does not") {
  on_each_connection([](connection& c) {
    const auto receive = std::exchange(c.near, {}).receive();
    const auto end = c.far.wait(ended);
    CHECK(stays_pending(end));
    value(c.far.send("x"));
    CHECK(text(receive) == "x");
    value(end);
  });
}

TEST_CASE("a listener of a receive may abort the stream and drop it") {
  on_each_connection([](connection& c) {
    const std::array receives = {c.far.receive_exactly(1), c.far.receive_exactly(1)};
    const xf::test::listener on_first(receives[0], [&] { std::exchange(c.far, {}).abort(); });
    value(c.near.send("ab"));
    CHECK(text(receives[0]) == "a");
    CHECK(outcome(receives[1]) == closed);
    CHECK(value(receive_all(c.near)).data.empty());
  });
}

TEST_CASE("no descriptor is left when close has ended") {
  const bool aborted = GENERATE(false, true);
  on_each_transport([&](const transport_kind& kind) {
    const loop own;
    const std::size_t before = open_descriptors();
    const auto [near, far] = value(kind.connect({}));
    value(near.send("x"));
    CHECK(text(far.receive()) == "x");
    if (aborted) near.abort();
    value(near.close());
    fault(far.close());
    CHECK(open_descriptors() == before);
  });
}

TEST_CASE("handles outlive their loop, and their operations then end closed") {
  on_each_connection({.close_timeout = 1h}, [](connection& c) {
    const std::array waits = {c.near.receive(), c.far.receive_until("\n")};
    c.loop.stop();
    // Transports close one after another, so the older end may see the newer one finish.
    CHECK((waits[0].state() == closed || !waits[0].get()));
    CHECK(waits[1].state() == closed);
    check_all_closed(c.near);
    CHECK(outcome(c.near.close()) == closed);
    CHECK(thrown_kind([&] { c.near.buffer(); }) == "state");
    CHECK_FALSE(c.near.peer().text().empty());
    c.near.abort();
    std::jthread([&] { c.near = {}; }).join();
  });
}

TEST_CASE("a loop that stops sends what is queued, and leaves no descriptor") {
  on_each_transport([](const transport_kind& kind) {
    const std::size_t before = open_descriptors();
    loop own;
    const auto [near, far] = value(kind.connect({}));
    value(near.send("queued"));
    const auto all_out = near.wait(drained);
    CHECK_FALSE(all_out.done());
    own.stop();
    CHECK(all_out.state() == succeeded);
    CHECK(open_descriptors() == before);
  });
}

TEST_CASE("other threads may use and drop a stream while its loop stops") {
  on_each_transport([](const transport_kind& kind) {
    for (int round = 0; round < 20; ++round) {
      runtime other(1);
      stream_pair ends = value(other.spawn([&] { return kind.connect({}); }));
      const auto sends = std::jthread([near = std::move(ends.first)] {
        while (near.send("x").result()) {
        }
      });
      value(ends.second.receive());
      const auto stops = std::jthread([&] { other.stop(); });
      const auto receive = std::exchange(ends.second, {}).receive_until("never", mebibyte);
      if (round % 2 == 0) receive.cancel();
      CHECK(fault(receive) != "none");
    }
  });
}

}  // namespace
}  // namespace xf::net::test
