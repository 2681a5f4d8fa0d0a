// Waits that can never end.
#include <sys/timerfd.h>

#include "tests/core/helpers.hpp"
#include "tests/core/system.hpp"

namespace xf::test {
namespace {

using Catch::Matchers::Matches;

// Longer than a loop stays idle before it looks for a stall, so that a false report would come.
constexpr auto past_the_first_check = 120ms;

/// A job and a coroutine that await each other.
struct ring {
  xfuture<void> job = spawn([this] { coroutine.get(); }, {.name = "left"});
  xfuture<void> coroutine = spawn([this]() -> xfuture<void> { co_await job; }, {.name = "right"});
};

const std::string place = R"( at \S*stall_test\.cpp:\d+)";
const std::string ring_report = R"(.* in a ring: "left")" + place + R"( -> "right")" + place + R"( -> "left")" + place;

/// Ignores requests to cancel, and reports only if it is told to.
struct deaf_operation {
  static std::string describe() { return "a deaf operation"; }
  bridge<void> out{this};
};

TEST_CASE("a ring is reported by name, though other threads and timers exist, and a stop opens it") {
  const captured_log log;
  const runtime other_thread(1);
  loop own;
  const auto timer = sleep(1h);
  const ring tasks;
  CHECK_THROWS_WITH(tasks.job.get(), Matches(ring_report));
  CHECK(spawn([] { return true; }).get());
  own.stop();
  CHECK(error_kind_of(tasks.job) == "state");
  CHECK(error_kind_of(tasks.coroutine) == "state");
  REQUIRE(log.lines.size() == 1);
  CHECK_THAT(log.lines[0], Matches("a stopping loop ends a wait.* in a ring: .*"));
}

TEST_CASE("a task that awaits itself is a ring, also behind a chain of others") {
  const captured_log log;
  xfuture<void> self;
  const auto body = [&] {
    self = spawn([&] { self.get(); }, {.name = "self"});
    shield(self).get();
  };
  const runtime other_thread(1);
  CHECK_THROWS_WITH(run(body), Matches(R"(.* in a ring: "self")" + place + R"( -> "self")" + place));
  CHECK(error_kind_of(self) == "state");
}

TEST_CASE("a ring that a deadline will open is no stall") {
  const loop own;
  xfuture<void> second;
  const auto first = spawn([&] { second.wait_for(past_the_first_check); });
  second = spawn([&] { first.get(); });
  second.get();
}

TEST_CASE("a wait that another thread could end is no stall") {
  const loop own;
  const auto gate = make_promise<void>();
  const std::jthread producer([&] {
    std::this_thread::sleep_for(past_the_first_check);
    gate.promise.resolve();
  });
  spawn([&] { gate.future.get(); }).get();
}

TEST_CASE("a wait that a timer or a deadline will end is no stall", "[.alone]") {
  const loop own;
  sleep(past_the_first_check).get();
  CHECK(forever().wait_for(past_the_first_check) == wait_status::timeout);
}

TEST_CASE("a wait that a descriptor could end is no stall", "[.alone]") {
  const loop own;
  const detail::descriptor alarm(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK));
  const itimerspec once{.it_value = {.tv_nsec = std::chrono::nanoseconds(past_the_first_check).count()}};
  REQUIRE(::timerfd_settime(alarm.get(), 0, &once, nullptr) == 0);
  spawn_steps([&, waited = false]() mutable -> step_result<void> {
    if (std::exchange(waited, true)) return {};
    return step_wait{alarm.get(), io_events::readable};
  }).get();
}

TEST_CASE("a wait that nothing can end fails, and names who waits for what", "[.alone]") {
  const captured_log log;
  const auto gate = make_promise<void>();
  CHECK_THROWS_WITH(run([&] { spawn([&] { gate.future.get(); }, {.name = "inner"}).get(); }),
                    Matches(R"(wait: it can never end, .*: "main")" + place + R"( -> "inner")" + place +
                            " -> a promise that nothing completes"));
  const test_loop own;
  CHECK_THROWS_WITH(forever().get(), Matches(".*: the wait is for sleep"));
}

TEST_CASE("a wait that nothing can end fails also after blocking work", "[.alone]") {
  const loop own;
  blocking([] {}).get();
  CHECK_THROWS_WITH(forever().get(), Matches(".*: the wait is for sleep"));
}

TEST_CASE("a ring is named behind a combinator or a drain", "[.alone]") {
  const captured_log log;
  loop own;
  const ring tasks;
  CHECK_THROWS_WITH(all(tasks.job, tasks.coroutine).wait(), Matches(".* in a ring: .*\"right\".*"));
  CHECK_THROWS_WITH(own.drain().wait(), Matches(".* in a ring: .*\"right\".*"));
  own.stop();
}

TEST_CASE("a stop ends hopeless waits from the innermost outward, however many there are", "[.alone]") {
  const captured_log log;
  const auto gate = make_promise<void>();
  constexpr int depth = 20'000;
  int unwound = 0;
  const auto link = [&](xfuture<void> inner, int position) -> xfuture<void> {
    const auto local = on_destruction([&] { unwound += unwound == position ? 1 : 0; });
    co_await inner;
  };
  loop own;
  xfuture<void> outermost = gate.future;
  for (int position = 0; position < depth; ++position) outermost = link(outermost, position);
  task handle;
  const auto forwarding = spawn([&] { return gate.future; }, {.handle = &handle});
  run_queued();
  own.stop();
  CHECK(unwound == depth);
  CHECK(error_kind_of(outermost) == "state");
  CHECK(error_kind_of(forwarding) == "state");
  CHECK(handle.state() == task_state::failed);
}

TEST_CASE("a stop gives up on an operation before it gives up on the task that lends it its locals", "[.alone]") {
  const captured_log log;
  auto* const operation = new deaf_operation;
  const auto stuck = operation->out.future();
  operation->out.ready();
  std::string unwound;
  const auto callee = [&]() -> xfuture<void> {
    const auto local = on_destruction([&] { unwound += "callee "; });
    co_await stuck;
  };
  loop own;
  const auto caller = start_job([&] {
    const auto local = on_destruction([&] { unwound += "caller"; });
    gather(callee(), sleep(1h)).get();
  });
  own.stop();
  CHECK(unwound == "callee caller");
  REQUIRE_FALSE(log.lines.empty());
  CHECK_THAT(log.lines[0], Matches(".* -> a deaf operation"));
  operation->out.close();
}

}  // namespace
}  // namespace xf::test
