// What a stream promises the transport under it.
#include "tests/transport/fixtures.hpp"

namespace xf::net::test {
namespace {

/// The test's side of a transport whose futures the test ends.
struct script {
  strings calls;
  xpromise<std::optional<bytes>> receive;
  xpromise<void> send;
  xpromise<void> shutdown;
  xpromise<void> close;
  xpromise<void> reset;
  bool throws = false;
};

class scripted_transport final : public transport {
 public:
  explicit scripted_transport(script& steps) noexcept : script_(steps) {}
  ~scripted_transport() override { script_.calls.emplace_back("destroy"); }

  xfuture<std::optional<bytes>> receive() override { return call("receive", script_.receive); }
  xfuture<void> send(bytes data) override { return call("send " + std::to_string(data.size()), script_.send); }
  xfuture<void> shutdown_write() override { return call("shutdown", script_.shutdown); }
  void abort() noexcept override { script_.calls.emplace_back("abort"); }
  xfuture<void> close() override { return call("close", script_.close); }
  xfuture<void> wait_for_reset() override { return open(script_.reset); }
  address peer() const override { return address::parse("192.0.2.7:4000"); }

 private:
  template <class T>
  static xfuture<T> open(xpromise<T>& promise) {
    auto ends = make_promise<T>();
    promise = std::move(ends.promise);
    return std::move(ends.future);
  }

  template <class T>
  xfuture<T> call(std::string name, xpromise<T>& promise) {
    script_.calls.push_back(std::move(name));
    if (script_.throws) throw std::domain_error("thrown by the transport");
    return open(promise);
  }

  script& script_;
};

struct scripted_stream {
  explicit scripted_stream(const stream_options& options = {})
      : near(make_stream(std::make_unique<scripted_transport>(steps), options)) {
    CHECK(new_calls() == strings{"receive"});
  }
  ~scripted_stream() {
    near.abort();
    steps.throws = true;
    steps.receive.cancel();
    for (const auto* each : {&steps.send, &steps.shutdown, &steps.close, &steps.reset}) each->cancel();
  }

  strings new_calls() {
    run_queued();
    return std::exchange(steps.calls, {});
  }

  script steps;
  test_loop own;
  stream near;
};

TEST_CASE("an abort cancels a transport's futures, and the transport lasts until they have ended") {
  scripted_stream s;
  value(s.near.send("abc"));
  CHECK(s.new_calls() == strings{"send 3"});
  s.near.abort();
  const auto gone = s.near.close();
  CHECK(s.new_calls() == strings{"abort"});
  CHECK((s.steps.receive.token().requested() && s.steps.send.token().requested() && s.steps.reset.token().requested()));

  s.steps.send.cancel();
  s.steps.reset.cancel();
  CHECK(s.new_calls().empty());
  std::jthread([&] { s.steps.receive.resolve(bytes("late")); }).join();
  CHECK(s.new_calls() == strings{"close"});
  CHECK_FALSE(gone.done());
  s.steps.close.resolve();
  CHECK(outcome(gone) == closed);
  CHECK(s.steps.calls == strings{"destroy"});
}

TEST_CASE("a close sends, shuts down, cancels the receive and closes, in that order") {
  scripted_stream s;
  value(s.near.send(pattern(100 * kibibyte)));
  const auto gone = s.near.close();
  CHECK(s.new_calls() == strings{"send 65536"});
  s.steps.send.resolve();
  CHECK(s.new_calls() == strings{"send 36864"});
  s.steps.send.resolve();
  CHECK(s.new_calls() == strings{"shutdown"});
  s.steps.receive.resolve(bytes("dropped"));
  CHECK(s.new_calls() == strings{"receive"});
  s.steps.shutdown.resolve();
  CHECK(s.new_calls().empty());
  CHECK(s.steps.receive.token().requested());
  s.steps.receive.cancel();
  s.steps.reset.cancel();
  CHECK(s.new_calls() == strings{"close"});

  const bool loses_bytes = GENERATE(false, true);
  loses_bytes ? s.steps.close.fail(broken()) : s.steps.close.resolve();
  CHECK(fault(gone) == (loses_bytes ? "io" : "none"));
  CHECK(s.steps.calls == strings{"destroy"});
}

TEST_CASE("a close fails if the transport cannot deliver what it holds") {
  scripted_stream s;
  const auto gone = s.near.close();
  CHECK(s.new_calls() == strings{"shutdown"});
  s.steps.shutdown.fail(broken());
  CHECK(s.new_calls() == strings{"abort"});
  s.steps.receive.cancel();
  s.steps.reset.cancel();
  CHECK(s.new_calls() == strings{"close"});
  s.steps.close.resolve();
  CHECK(fault(gone) == "io");
}

TEST_CASE("a transport that does not finish closing in time is aborted, and the close fails") {
  scripted_stream s({.close_timeout = 1s});
  const auto gone = s.near.close();
  CHECK(s.new_calls() == strings{"shutdown"});
  value(sleep(2s));
  CHECK(s.new_calls() == strings{"abort"});
  CHECK(s.steps.shutdown.token().requested());
  s.steps.shutdown.cancel();
  s.steps.receive.cancel();
  s.steps.reset.cancel();
  CHECK(s.new_calls() == strings{"close"});
  s.steps.close.resolve();
  CHECK(fault(gone) == "timeout");
}

TEST_CASE("a transport is not asked for bytes while the buffer is full, and can still report a reset") {
  scripted_stream s({.read_buffer = 4});
  s.steps.receive.resolve(bytes());
  CHECK(s.new_calls() == strings{"receive"});
  s.steps.receive.resolve(bytes("full"));
  CHECK(s.new_calls().empty());
  s.steps.reset.fail(broken("cable cut"));
  CHECK(message_of(s.near.wait(stream_condition::ended)) == "cable cut");
  CHECK(text(s.near.receive()) == "full");
  CHECK(s.new_calls() == strings{"receive"});
}

TEST_CASE("what a transport throws or abandons fails the stream") {
  scripted_stream s;
  SECTION("a throw") {
    s.steps.throws = true;
    value(s.near.send("x"));
    CHECK_THROWS_AS(s.near.wait(stream_condition::drained).get(), std::domain_error);
  }
  SECTION("a promise that is dropped") {
    s.steps.receive = {};
    CHECK(fault(s.near.receive()) == "closed");
  }
  SECTION("a cancellation that nobody asked for") {
    s.steps.receive.cancel();
    CHECK(message_of(s.near.receive()) == "receive from 192.0.2.7:4000: the transport's operation was cancelled");
  }
}

/// Takes its time over each piece, and has last words.
struct slow_transport final : transport {
  explicit slow_transport(stream below) : inner(std::move(below)) {}

  xfuture<std::optional<bytes>> receive() override { return inner.receive(); }
  xfuture<void> send(bytes data) override {
    co_await sleep(1ms);
    co_await inner.send(std::move(data));
  }
  xfuture<void> shutdown_write() override {
    co_await inner.send("end");
    co_await inner.shutdown_write();
  }
  void abort() noexcept override { inner.abort(); }

  stream inner;
};

TEST_CASE("a loop that stops sends the last bytes of its transports through the streams inside them") {
  runtime elsewhere(1);
  const listener door = value(elsewhere.spawn([] { return listen("127.0.0.1:0"); }));
  const xfuture<bytes> arrived = elsewhere.spawn([door]() -> xfuture<bytes> {
    const stream peer = co_await door.accept();
    std::string all;
    while (const auto piece = co_await peer.receive()) all += piece->view();
    co_return bytes(std::move(all));
  });
  const std::string queued(200'000, 'x');
  loop own;
  stream outer = wrapped(make_stream(std::make_unique<slow_transport>(wrapped(value(dial(door.local()))))));
  value(outer.send(queued));
  if (GENERATE(false, true)) outer = {};
  own.stop();
  CHECK((arrived.get().view() == queued + "end"));
}

TEST_CASE("make_stream refuses what it cannot use") {
  script steps;
  CHECK(thrown_kind([&] { make_stream(std::make_unique<scripted_transport>(steps)); }) == "state");
  const loop own;
  CHECK(thrown_kind([&] { make_stream(nullptr); }) == "argument");
  CHECK(thrown_kind([&] { make_stream(std::make_unique<scripted_transport>(steps), {.high_water = 0}); }) ==
        "argument");
  CHECK(steps.calls == strings{"destroy", "destroy"});
}

}  // namespace
}  // namespace xf::net::test
