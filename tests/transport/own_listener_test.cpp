// A listener that is made from a function.
#include <deque>

#include "tests/transport/fixtures.hpp"

namespace xf::net::test {
namespace {

struct scripted_listener {
  scripted_listener()
      : door(make_listener(
            [this, notice = on_destruction([this] { destroyed = true; })] {
              auto ends = make_promise<stream>();
              calls.push_back(std::move(ends.promise));
              return std::move(ends.future);
            },
            address::parse("192.0.2.1:80"))) {}
  ~scripted_listener() { calls.clear(); }

  bool destroyed = false;
  std::deque<xpromise<stream>> calls;
  test_loop own;
  net::listener door;
};

TEST_CASE("a listener's function is called for one connection at a time, when one is wanted") {
  scripted_listener s;
  run_queued();
  CHECK(s.calls.empty());
  CHECK(s.door.local().text() == "192.0.2.1:80");
  const std::array accepts = {s.door.accept(), s.door.accept()};
  const auto [first, second] = make_pipe();
  REQUIRE(s.calls.size() == 1);
  std::jthread([&, given = first] { s.calls[0].resolve(given); }).join();
  CHECK(value(accepts[0]) == first);
  REQUIRE(s.calls.size() == 2);
  s.calls[1].resolve(second);
  CHECK(value(accepts[1]) == second);
  CHECK(s.calls.size() == 2);
}

TEST_CASE("cancelling the last accept reaches the function's future, and loses no connection") {
  scripted_listener s;
  const std::array accepts = {s.door.accept(), s.door.accept()};
  accepts[0].cancel();
  CHECK(outcome(accepts[0]) == cancelled);
  CHECK_FALSE(s.calls[0].token().requested());
  accepts[1].cancel();
  CHECK(outcome(accepts[1]) == cancelled);
  CHECK(s.calls[0].token().requested());

  const stream arriving = make_pipe().first;
  const auto next = s.door.accept();
  if (GENERATE(false, true)) {
    s.calls[0].cancel();
    CHECK(stays_pending(next));
    REQUIRE(s.calls.size() == 2);
  }
  s.calls.back().resolve(arriving);
  CHECK(value(next) == arriving);
}

TEST_CASE("closing a listener waits for its function's future, and drops what that still gives") {
  scripted_listener s;
  const auto accept = s.door.accept();
  const auto gone = s.door.close();
  CHECK(outcome(accept) == closed);
  CHECK(s.calls[0].token().requested());
  CHECK(stays_pending(gone));
  CHECK_FALSE(s.destroyed);
  auto [late, its_peer] = make_pipe();
  std::exchange(s.calls[0], {}).resolve(std::move(late));
  value(gone);
  CHECK(s.destroyed);
  CHECK(text(its_peer.receive()) == "(end)");
}

TEST_CASE("a failure of a listener's function, of any kind, spoils only one connection") {
  scripted_listener s;
  const captured_log log;
  int served = 0;
  const auto serving = serve(s.door, [&](const stream& /*peer*/) {
    ++served;
    return resolved();
  });
  for (const error_kind kind : {error_kind::io, error_kind::closed, error_kind::cancelled, error_kind::state}) {
    s.calls.back().fail(error(kind, "greet", "the peer left"));
    value(sleep(1s));
  }
  s.calls.back().resolve(stream());
  value(sleep(1s));
  s.calls.back().resolve(make_pipe().first);
  run_queued();
  CHECK(served == 1);
  REQUIRE(log.lines.size() == 5);
  CHECK_THAT(log.lines.back(), Catch::Matchers::EndsWith("an empty stream, or one that is on another loop"));
  s.calls.back().close();
  value(serving);
  CHECK(s.destroyed);
}

TEST_CASE("a listener over another ends with it, and with its loop") {
  loop own;
  const net::listener below = listen("127.0.0.1:0");
  const net::listener above =
      make_listener([below]() -> xfuture<stream> { co_return wrapped(co_await below.accept()); });
  const auto accept = above.accept();
  GENERATE(false, true) ? own.stop() : value(below.close());
  CHECK(outcome(accept) == closed);
}

TEST_CASE("a listener's function may close the listener") {
  const test_loop own;
  net::listener door;
  xfuture<void> gone;
  door = make_listener([&, kept = std::make_shared<int>(7)] {
    gone = door.close();
    CHECK(*kept == 7);
    return resolved(make_pipe().first);
  });
  CHECK(outcome(door.accept()) == closed);
  value(gone);
}

TEST_CASE("make_listener refuses what it cannot use") {
  CHECK(thrown_kind([] { make_listener([] { return xfuture<stream>(); }); }) == "state");
  const loop own;
  CHECK(thrown_kind([] { make_listener({}); }) == "argument");
}

}  // namespace
}  // namespace xf::net::test
