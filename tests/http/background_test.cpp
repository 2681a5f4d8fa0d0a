#include <csignal>

#include <xfuture/http.hpp>
#include <xfuture/http/background_runner.hpp>
#include <xfuture/net/test_network.hpp>

#include "tests/core/helpers.hpp"

namespace xf::http::test {
namespace {

using namespace xf::test;
using namespace std::chrono_literals;

/// Notes events with their virtual time, in seconds.
struct timeline {
  void note(const std::string& what) { events.push_back(std::to_string(loop.elapsed() / 1s) + ' ' + what); }

  /// Waits to be cancelled, and then takes two seconds to end.
  xfuture<void> hold(std::string name) {
    note(name + " began");
    co_await xf::settle(forever());
    co_await xf::shield(xf::sleep(2s));
    note(name + " ended");
    confirm_cancel();
  }

  const captured_log log;
  strings events;
  test_loop loop;
};

void stop(const xfuture<void>& running) {
  running.cancel();
  running.wait();
  CHECK(running.state() == cancelled);
}

TEST_CASE("rounds keep their period, outlive a failure, and do not make up for one that overruns") {
  timeline time;
  int count = 0;
  const auto round = [&]() -> xfuture<void> {
    time.note("round");
    co_await xf::sleep(++count == 3 ? 35s : 1s);
    if (count == 1) throw std::runtime_error("no courier");
  };
  const xfuture<void> running = background_runner({every(10s, round, "shipping")}).run();
  time.loop.advance(80s);
  stop(running);
  CHECK(time.events == strings{"10 round", "20 round", "30 round", "65 round", "75 round"});
  CHECK(time.log.lines == strings{"shipping failed: no courier"});
}

TEST_CASE("background work that fails is started again after a growing pause, until it resolves") {
  timeline time;
  const auto consume = [&] {
    time.note("try");
    if (time.events.size() < 8) throw std::runtime_error("no queue");
  };
  const xfuture<void> running = background_runner({background(consume)}).run();
  time.loop.advance(1h);
  stop(running);
  CHECK(time.events == strings{"0 try", "1 try", "3 try", "7 try", "15 try", "31 try", "61 try", "91 try"});
  CHECK(time.log.lines.size() == 7);
}

TEST_CASE("replaced work has ended before the latest begins, and a round that was cut short is due at once") {
  timeline time;
  const auto version = [&](const std::string& name) { return every(10s, [&time, name] { return time.hold(name); }); };
  const background_runner runner({version("first")});
  const xfuture<void> running = runner.run();
  time.loop.advance(11s);
  runner.replace({version("second")});
  time.loop.advance(1s);
  runner.replace({version("third")});
  time.loop.advance(3s);
  stop(running);
  CHECK(time.events == strings{"10 first began", "13 first ended", "13 third began", "17 third ended"});
  CHECK(time.log.lines.empty());
}

TEST_CASE("frequent replacing does not put a round off") {
  timeline time;
  const background_work report = every(10s, [&] { time.note("report"); });
  const background_runner runner({report});
  const xfuture<void> running = runner.run();
  for (int reload = 0; reload < 7; ++reload) {
    time.loop.advance(3s);
    runner.replace({every(1h, [&] { time.note("other"); }), report});
  }
  CHECK(runner.run().result().error().kind() == error_kind::state);
  stop(running);
  CHECK(time.events == strings{"10 report", "20 report"});
}

TEST_CASE("bad background work is refused where it is given") {
  CHECK_THROWS_AS(every(0s, [] {}), exception);
  CHECK_THROWS_AS(every(1s, nullptr), exception);
  CHECK_THROWS_AS(background(std::function<void()>()), exception);
  CHECK_THROWS_AS(background_runner({background_work{.function = [] {}, .period = -1s}}), exception);
}

TEST_CASE("a server waits for its hooks, and ends its background work after its last request") {
  timeline time;
  const net::test_network network;
  const auto step = [&](std::string name) -> xfuture<int> {
    co_await xf::sleep(3s);
    time.note(name);
    co_return 0;
  };
  const auto slow = [&]() -> xfuture<response> {
    time.note("request began");
    co_await xf::sleep(7s);
    time.note("request ended");
    co_return response(204);
  };
  const server served(slow, {.listen = "127.0.0.1:80",
                             .on_start = [&](const auto& /*loops*/) { return step("started"); },
                             .on_shutdown = [&] { return step("told"); },
                             .background = {background([&] { return time.hold("work"); })}});
  const client asking;
  const xfuture<response> answer = asking.get("http://127.0.0.1/");
  time.loop.advance(4s);
  served.shutdown().get();
  CHECK(time.loop.elapsed() / 1s == 12);
  CHECK(answer.get().status() == 204);
  CHECK(time.events ==
        strings{"3 started", "3 work began", "3 request began", "7 told", "10 request ended", "12 work ended"});
}

TEST_CASE("a start-up that fails after a wait ends the server, whose background work never runs") {
  timeline time;
  const net::test_network network;
  const auto migrate = [](const std::vector<loop_handle>& /*loops*/) -> xfuture<void> {
    co_await xf::sleep(1s);
    throw exception(error_kind::io, "migrate", "no database");
  };
  const server served(
      router(),
      {.listen = "127.0.0.1:80", .on_start = migrate, .background = {background([&] { time.note("work"); })}});
  CHECK(served.ended().result().error().message() == "migrate: no database");
  CHECK(time.events.empty());
}

TEST_CASE("a shutdown cancels a start-up that waits") {
  timeline time;
  const net::test_network network;
  const server served(
      router(), {.listen = "127.0.0.1:80", .on_start = [&](const auto& /*loops*/) { return time.hold("start"); }});
  time.loop.advance(5s);
  served.shutdown().get();
  CHECK(time.events == strings{"0 start began", "7 start ended"});
}

TEST_CASE("a signal ends a start-up that waits") {
  const auto start = [](const std::vector<loop_handle>& /*loops*/) {
    CHECK(std::raise(SIGTERM) == 0);
    return forever();
  };
  CHECK(serve(router(), {.listen = "127.0.0.1:0", .on_start = start}) == 0);
}

TEST_CASE("a shutdown's deadline cancels its hook") {
  timeline time;
  const net::test_network network;
  const server served(router(), {.listen = "127.0.0.1:80", .on_shutdown = [&] { return time.hold("hook"); }});
  served.shutdown(4s).get();
  CHECK(time.events == strings{"0 hook began", "6 hook ended"});
  CHECK(time.log.lines.size() == 1);
}

TEST_CASE("destroying a server cancels its background work") {
  timeline time;
  const net::test_network network;
  std::optional<server> served;
  served.emplace(router(), server_options{.listen = "127.0.0.1:80",
                                          .background = {background([&] { return time.hold("work"); })}});
  time.loop.advance(1s);
  served.reset();
  time.loop.advance(5s);
  CHECK(time.events == strings{"0 work began", "3 work ended"});
}

}  // namespace
}  // namespace xf::http::test
