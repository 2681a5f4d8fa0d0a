#include <csignal>
#include <functional>

#include "core/internal/loop_operation.hpp"
#include "tests/core/helpers.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

template <class T>
xfuture<T> relay(xfuture<T> awaited) {
  co_return co_await std::move(awaited);
}

TEST_CASE("a coroutine runs at once up to its first wait, and is resumed by its loop and not by the completion") {
  const loop own;
  const auto gate = make_promise<int>();
  std::string steps;
  const auto body = [&]() -> xfuture<int> {
    steps += co_await resolved('a');
    const int value = co_await gate.future;
    steps += 'b';
    co_return value + 1;
  };
  const auto outcome = body();
  CHECK(steps == "a");
  gate.promise.resolve(1);
  CHECK_FALSE(outcome.done());
  CHECK(steps == "a");
  CHECK(outcome.get() == 2);
  CHECK(steps == "ab");
}

TEST_CASE("a coroutine resumes on its own loop, once for each completion, whenever another thread completes") {
  const runtime other(1);
  const int faults = run([&]() -> xfuture<int> {
    const auto home = std::this_thread::get_id();
    int found = 0;
    for (int round = 0; round < 3000; ++round) {
      const int echoed = co_await other.spawn([round] { return round; });
      if (echoed != round || std::this_thread::get_id() != home) ++found;
    }
    co_return found;
  });
  CHECK(faults == 0);
}

TEST_CASE("without a loop a coroutine can await only what has ended") {
  const auto many = []() -> xfuture<int> {
    int sum = 0;
    for (int count = 0; count < 1000; ++count) sum += co_await resolved(1);
    co_return sum;
  };
  CHECK(many().get() == 1000);
  const auto gate = make_promise<int>();
  CHECK(error_kind_of(relay(gate.future)) == "state");
  CHECK(error_kind_of(relay(xfuture<int>())) == "state");
}

TEST_CASE("an await allocates nothing") {
  const loop own;
  std::vector<promise_and_future<int>> gates(300);
  for (auto& gate : gates) gate = make_promise<int>();
  const auto body = [&]() -> xfuture<std::size_t> {
    const allocation_counter allocations;
    for (const auto& gate : gates) {
      co_await gate.future;
      static_cast<void>(co_await settle(gate.future));
    }
    co_return allocations.made();
  };
  const auto made = body();
  for (const auto& gate : gates) {
    gate.promise.resolve(1);
    made.wait_for(0s);
  }
  CHECK(made.get() == 0);
}

TEST_CASE("a coroutine's locals and parameters are gone before its future ends") {
  const loop own;
  const bool throws = GENERATE(false, true);
  xfuture<void> outcome;
  strings seen;
  const auto note = [&] { seen.emplace_back(to_string(outcome.state())); };
  const auto body = [&](auto /*parameter*/) -> xfuture<void> {
    const auto local = on_destruction(note);
    co_await sleep(0s);
    if (throws) throw std::domain_error("foreign");
  };
  outcome = body(on_destruction(note));
  outcome.wait();
  CHECK(seen == strings{"pending", "pending"});
  if (throws) CHECK_THROWS_AS(outcome.get(), std::domain_error);
}

TEST_CASE("a coroutine that never waits leaves nothing behind, and its token and handle outlive it") {
  int destroyed = 0;
  token kept;
  task handle;
  const auto body = [&](auto /*parameter*/, int keeps) -> xfuture<int> {
    if (keeps == 1) kept = this_task::token();
    if (keeps == 2) handle = this_task::handle();
    co_return keeps;
  };
  for (const int keeps : {0, 1, 2}) {
    const auto ended = body(on_destruction([&] { ++destroyed; }), keeps);
    CHECK(destroyed == keeps + 1);
    CHECK(ended.get() == keeps);
    CHECK(thrown_kind(this_task::handle) == "state");
  }
  CHECK(handle.state() == task_state::succeeded);
  const auto other = make_promise<int>();  // which would take the memory of a future that had been freed too early
  other.future.cancel();
  CHECK_FALSE(kept.requested());
}

TEST_CASE("an await reads as get() does, and settle gives a failure as a value") {
  run([]() -> xfuture<void> {
    const auto shared = resolved(std::string("text"));
    const std::string& borrowed = co_await shared;
    CHECK(&borrowed == &shared.get());
    const auto owned = co_await relay(spawn([] { return std::make_unique<int>(1); }));
    CHECK(*owned == 1);
    const auto failure = co_await settle(relay(failed<int>(broken())));
    CHECK(failure.error().message() == "broken");
    const auto abandoned = make_promise<int>().future;
    const auto left = co_await settle(relay(abandoned));
    CHECK(left.state() == future_state::failed);
    CHECK(left.error().kind() == error_kind::closed);
  });
}

TEST_CASE("one request reaches down a long chain of awaits, which lasts until the innermost future ends") {
  const loop own;
  const auto innermost = make_promise<int>();
  xfuture<int> outermost = innermost.future;
  for (int link = 0; link < 5000; ++link) outermost = relay(std::move(outermost));
  outermost.cancel();
  CHECK(innermost.promise.token().requested());
  run_queued();
  CHECK_FALSE(outermost.done());
  const bool confirms = GENERATE(true, false);
  confirms ? innermost.promise.cancel() : innermost.promise.resolve(1);
  CHECK(ending_of(outermost) == (confirms ? cancelled : future_state::resolved));
}

TEST_CASE("a request stays in force, except under a shield, and does not decide how a coroutine ends") {
  const loop own;
  const auto shielded = make_promise<void>();
  const auto body = [&]() -> xfuture<int> {
    int cancellations = 0;
    for (int round = 0; round < 3; ++round) {
      try {
        co_await forever();
      } catch (const exception& thrown) {
        cancellations += thrown.error().is(error_kind::cancelled) ? 1 : 0;
      }
    }
    co_await shield(shielded.future);
    co_return cancellations;
  };
  const auto outcome = body();
  outcome.cancel();
  run_queued();
  CHECK_FALSE(shielded.promise.token().requested());
  shielded.promise.resolve();
  CHECK(outcome.get() == 3);
}

TEST_CASE("a coroutine ends cancelled only by confirming") {
  const loop own;
  const auto gate = make_promise<int>();
  const auto unasked = relay(gate.future);
  gate.promise.cancel();
  CHECK(error_kind_of(unasked) == "cancelled");
  CHECK(unasked.state() == future_state::failed);
  const auto confirming = []() -> xfuture<void> {
    co_await sleep(0s);
    confirm_cancel();
  };
  CHECK(ending_of(confirming()) == cancelled);
  CHECK(ending_of(spawn([] { confirm_cancel(); })) == cancelled);
}

TEST_CASE("a request from another thread may race with the end of what is awaited") {
  const runtime loops(1);
  promise_and_future<int> gate;
  xfuture<int> outcome;
  const auto body = [&]() -> xfuture<int> {
    const auto passed = co_await settle(timeout(relay(observe(gate.future)), 1h));
    co_await forever();
    co_return *passed;
  };
  race(
      [&] {
        gate = make_promise<int>();
        outcome = loops.spawn(body);
      },
      [&] { return ending_of(outcome) == cancelled; }, [&] { gate.promise.resolve(1); }, [&] { outcome.cancel(); });
}

TEST_CASE("a clean-up runs shielded however the body ends, and the end waits for it") {
  const loop own;
  const auto body = make_promise<int>();
  const auto cleaning = make_promise<void>();
  const auto outcome = with_cleanup([&] { return body.future; }, [&] { return cleaning.future; });
  outcome.cancel();
  CHECK(body.promise.token().requested());
  const std::string kind = GENERATE("none", "io", "cancelled", "closed");
  if (kind == "none") body.promise.resolve(1);
  if (kind == "io") body.promise.fail(broken());
  kind == "cancelled" ? body.promise.cancel() : body.promise.close();
  run_queued();
  CHECK_FALSE(outcome.done());
  CHECK_FALSE(cleaning.promise.token().requested());
  cleaning.promise.resolve();
  CHECK(error_kind_of(outcome) == kind);
}

TEST_CASE("a failed clean-up fails a body that resolved, and is logged after one that did not") {
  captured_log log;
  const auto failing = [](const char* why) { return [why]() -> int { throw exception(broken(why)); }; };
  CHECK(message_of(with_cleanup([] { return 1; }, failing("first clean-up"))) == "first clean-up");
  CHECK(message_of(with_cleanup(failing("body"), failing("second clean-up"))) == "body");
  CHECK(log.lines == strings{"a future failed and nobody read it: second clean-up"});
  CHECK(error_kind_of(with_cleanup([] {}, std::function<void()>())) == "argument");
}

TEST_CASE("this_task is the spawned task in every coroutine that it calls") {
  const loop own;
  task handle;
  const auto callee = [&]() -> xfuture<void> {
    co_await sleep(0s);
    CHECK(this_task::handle() == handle);
    CHECK(this_task::name() == "worker");
    const token stop = this_task::token();
    CHECK_FALSE(stop.requested());
    static_cast<void>(co_await settle(forever()));
    CHECK(stop.requested());
  };
  const auto outcome = spawn([&]() -> xfuture<void> { co_await callee(); }, {.name = "worker", .handle = &handle});
  run_queued();
  outcome.cancel();
  outcome.get();
  CHECK(thrown_kind([] { this_task::handle(); }) == "state");
  CHECK(thrown_kind([] { confirm_cancel(); }) == "state");
}

TEST_CASE("a coroutine that was not spawned is a task too") {
  const loop own;
  task handle;
  const auto body = [&]() -> xfuture<void> {
    handle = this_task::handle();
    co_await this_task::park();
  };
  const auto outcome = body();
  CHECK(handle.state() == task_state::running);
  const std::jthread other([&] { handle.unpark(); });
  outcome.get();
  CHECK(handle.state() == task_state::succeeded);
}

TEST_CASE("neither an await nor a cancelled park swallows a wake-up, and each is used once") {
  run([]() -> xfuture<void> {
    const auto given_up = this_task::park();
    given_up.cancel();
    CHECK(given_up.state() == cancelled);
    const auto waking = spawn([self = this_task::handle()] { self.unpark(); });
    co_await waking;
    co_await sleep(0s);
    CHECK(this_task::park().done());
    const auto again = this_task::park();
    CHECK_FALSE(again.done());
    again.cancel();
  });
}

TEST_CASE("a task whose awaits all complete at once starves neither tasks nor timers") {
  const loop own;
  bool timer_fired = false;
  const auto busy = spawn([&]() -> xfuture<void> {
    while (!timer_fired) co_await resolved();
  });
  spawn([&]() -> xfuture<void> {
    co_await sleep(1ms);
    timer_fired = true;
  }).get();
  CHECK(ending_of(busy) == future_state::resolved);
}

struct instant_operation final : detail::loop_operation<void> {
  instant_operation() : loop_operation(detail::loop_core::current("test")) {}
  void start() noexcept override { resolve(); }
  void withdraw() noexcept override {}
};

TEST_CASE("a request reaches a task whose operations all complete at once") {
  const loop own;
  const auto busy = spawn([]() -> xfuture<void> {
    for (;;) co_await (new instant_operation)->launch();
  });
  run_queued();
  busy.cancel();
  CHECK(ending_of(busy) == cancelled);
}

TEST_CASE("an entry point owns a move-only callable until its future ends") {
  const loop own;
  xfuture<int> outcome;
  strings seen;
  auto body = [held = on_destruction([&] { seen.emplace_back(to_string(outcome.state())); }),
               value = std::make_unique<int>(6)](auto&&... /*group*/) -> xfuture<int> {
    co_await sleep(0s);
    co_return *value;
  };
  SECTION("spawn") { outcome = spawn(std::move(body)); }
  SECTION("with_cleanup") {
    outcome = with_cleanup(std::move(body), [] {});
  }
  SECTION("with_group") { outcome = with_group(std::move(body)); }
  CHECK(outcome.get() == 6);
  CHECK(seen == strings{"pending"});
}

xfuture<int> count_in_a_group() {
  int count = 0;
  const auto member = [&]() -> xfuture<void> {
    co_await sleep(0s);
    ++count;
  };
  co_await with_group(
      [&](task_group group) -> xfuture<void> {
        for (int each = 0; each < 3; ++each) co_await group.spawn(member);
        group.add(sleep(0s));
        co_await group.join();
      },
      {.max_running = 2});
  co_await for_each(std::array{1, 2}, 1, [&](int /*element*/) { return member(); });
  co_return count;
}

xfuture<int> wait_in_every_way() {
  co_await timeout(shield(observe(relay(sleep(0s)))), 1h);
  co_await wait(sleep(0s), clock::after(1h), token_source(this_task::token()).token());
  const signal_set signals({SIGUSR1});
  const auto caught = signals.next();
  std::raise(SIGUSR1);
  co_await caught;
  co_return co_await with_cleanup([] { return spawn([] { return 5; }); }, [] { return sleep(0s); });
}

TEST_CASE("whichever allocation fails, the work fails with a lack of memory and the loop stays sound") {
  log_sink earlier = set_log_sink([](log_level /*level*/, std::string_view /*line*/) {});
  const auto scenario = GENERATE(&count_in_a_group, &wait_in_every_way);
  const auto shortage = GENERATE(failing_allocation::shortage::once, failing_allocation::shortage::lasting);
  std::optional<loop> own(std::in_place);
  xfuture<int> outcome;
  const auto failures = fail_each_allocation(
      [&] {
        outcome = spawn(scenario, {.name = "a name that is too long for a small string"});
        outcome.wait();
      },
      [&](bool lacked) {
        own.emplace();
        if (!outcome.valid()) return;
        const result<int> ended = std::exchange(outcome, {}).result();
        CHECK((ended ? *ended == 5 : lacked && ended.error().is(error_kind::memory)));
      },
      shortage);
  CHECK(failures > 15);
  set_log_sink(std::move(earlier));
}

}  // namespace
}  // namespace xf::test
