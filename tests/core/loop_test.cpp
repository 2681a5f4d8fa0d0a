#include <algorithm>
#include <cstdlib>
#include <functional>
#include <latch>
#include <set>

#include "core/internal/loop_operation.hpp"
#include "tests/core/helpers.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

TEST_CASE("spawn only queues, and tasks start in order and interleave only where they wait") {
  const loop own;
  std::string steps;
  const auto two_steps = [&](char first, char second) {
    return spawn([&steps, first, second]() -> xfuture<void> {
      steps += first;
      steps += co_await resolved('.');
      co_await sleep(0s);
      steps += second;
    });
  };
  const std::array tasks = {two_steps('a', 'A'), two_steps('b', 'B'), two_steps('c', 'C')};
  CHECK_FALSE(tasks[0].done());
  CHECK(steps.empty());
  tasks[2].get();
  CHECK(steps == "a.b.c.ABC");
}

TEST_CASE("looking at a future advances nothing, and one that is born complete gives its loop no work") {
  test_loop own({.strict = true});
  CHECK(resolved(1).get() == 1);
  CHECK(message_of(failed<int>(broken())) == "broken");
  CHECK_FALSE(own.step());
  const auto queued = spawn([] {});
  CHECK(queued.state() == pending);
  CHECK_FALSE(queued.done());
  CHECK(own.step());
  CHECK(queued.done());
}

TEST_CASE("spawns from several threads all run, each thread's in order") {
  const runtime loops(1);
  std::array<std::vector<int>, 3> seen;
  {
    std::vector<std::jthread> threads;
    threads.reserve(seen.size());
    for (auto& list : seen) {
      threads.emplace_back([&] {
        for (int count = 0; count < 1000; ++count)
          static_cast<void>(loops.spawn([&list, count] { list.push_back(count); }));
      });
    }
  }
  loops.drain().get();
  for (const auto& list : seen) CHECK((list.size() == 1000 && std::ranges::is_sorted(list)));
}

TEST_CASE("a task's state goes from queued through running to how it ended") {
  const loop own;
  const auto gate = make_promise<int>();
  task handle;
  const auto outcome = spawn([&] { return gate.future; }, {.name = "named", .handle = &handle});
  CHECK(handle.name() == "named");
  CHECK(handle.state() == task_state::queued);
  run_queued();
  CHECK(handle.state() == task_state::running);
  const bool succeeds = GENERATE(true, false);
  succeeds ? gate.promise.resolve(1) : gate.promise.close();
  CHECK(ending_of(outcome) == (succeeds ? future_state::resolved : closed));
  CHECK(handle.state() == (succeeds ? task_state::succeeded : task_state::failed));
}

TEST_CASE("a task that is cancelled in the queue never runs") {
  const loop own;
  const auto outcome = spawn([] { FAIL_CHECK("it ran"); });
  outcome.cancel();
  CHECK(ending_of(outcome) == cancelled);
}

TEST_CASE("run gives the value or rethrows, after it has cancelled and joined what is left") {
  xfuture<void> left;
  const auto value = run([&]() -> xfuture<std::unique_ptr<int>> {
    left = spawn(forever);
    co_await sleep(0s);
    co_return std::make_unique<int>(8);
  });
  CHECK(*value == 8);
  CHECK(left.state() == cancelled);
  CHECK_THROWS_AS(run([] { throw std::domain_error("foreign"); }), std::domain_error);
  CHECK(thrown_kind([] { run(std::function<int()>()); }) == "argument");
  CHECK(thrown_kind([] { this_loop(); }) == "state");
}

TEST_CASE("a wait drives an idle loop, and ends at its deadline or its token") {
  const loop own;
  const auto gate = make_promise<void>();
  const auto queued = spawn([] {});
  CHECK(gate.future.wait_for(1ms) == wait_status::timeout);
  CHECK(queued.done());
  const token_source stop;
  const std::jthread stopper([&] { stop.cancel(); });
  CHECK(gate.future.wait(clock::never, stop.token()) == wait_status::cancelled);
  const std::jthread producer([&] { gate.promise.resolve(); });
  CHECK(gate.future.wait() == wait_status::ok);
}

TEST_CASE("blocking is refused in a coroutine and in a callback of a running loop, with the alternatives") {
  const auto gate = make_promise<int>();
  const auto blocking = [&]() -> xfuture<int> { co_return resolved(1).get() + gate.future.get(); };
  CHECK_THAT(message_of(blocking()),
             Catch::Matchers::EndsWith("use co_await in a coroutine, return the future, or run the code as a job"));
  const loop own;
  CHECK(error_kind_of(blocking()) == "state");
  CHECK(error_kind_of(spawn(blocking)) == "state");
  std::string in_callback;
  const token_callback callback(gate.promise.token(), [&] { in_callback = error_kind_of(gate.future); });
  const auto guarded = timeout(gate.future, 0s);
  run_queued();
  CHECK(in_callback == "state");
  gate.promise.resolve(1);
}

TEST_CASE("misusing a loop gives an error") {
  loop own;
  CHECK(thrown_kind([] { loop(); }) == "state");
  CHECK(error_kind_of(spawn([&] { own.stop(); })) == "state");
  CHECK(error_kind_of(spawn([&] { return own.drain(); })) == "state");
  CHECK(error_kind_of(spawn(static_cast<void (*)()>(nullptr))) == "argument");
  CHECK(error_kind_of(spawn([] { return xfuture<int>(); })) == "state");
  std::string elsewhere;
  std::jthread([&] { elsewhere = thrown_kind([&] { own.stop(); }); }).join();
  CHECK(elsewhere == "state");
  CHECK(this_loop() == own);
}

TEST_CASE("the driver is the one asked for, by the option or else by the environment") {
  CHECK(loop({.driver = driver::asio}).driver() == driver::asio);
  const char* const variable = std::getenv("XFUTURE_DRIVER");
  const std::string chosen = variable != nullptr ? variable : "";
  if (!chosen.empty()) CHECK(loop().driver() == (chosen == "uring" ? driver::uring : driver::asio));
  ::setenv("XFUTURE_DRIVER", "epoll", 1);
  CHECK(thrown_kind([] { loop(); }) == "argument");
  CHECK(thrown_kind([] { runtime(2); }) == "argument");
  ::setenv("XFUTURE_DRIVER", chosen.c_str(), 1);
}

TEST_CASE("whichever allocation fails while a loop starts, the thread can start another") {
  CHECK(fail_each_allocation([] { loop(); }, [](bool /*lacked*/) { CHECK(run([] { return true; })); }) >= 2);
}

TEST_CASE("drain waits for the tasks and cancels none") {
  const loop own;
  const auto gate = make_promise<void>();
  const auto outcome = spawn([&]() -> xfuture<void> { co_await gate.future; });
  const auto drained = own.drain();
  const auto given_up = own.drain();
  given_up.cancel();
  CHECK(ending_of(given_up) == cancelled);
  CHECK_FALSE(drained.done());
  CHECK_FALSE(gate.promise.token().requested());
  gate.promise.resolve();
  drained.get();
  CHECK(outcome.done());
}

TEST_CASE("a stop refuses new work, cancels the tasks, runs them to their end, and then closes what is left") {
  loop own;
  strings order;
  const auto left = forever();
  const listener closing(left, [&] { order.emplace_back("closed"); });
  const auto task = spawn([&]() -> xfuture<void> {
    const auto frame = on_destruction([&] { order.emplace_back("ended"); });
    const auto woken = co_await settle(forever());
    order.emplace_back(to_string(woken.state()));
    order.push_back("spawn " + std::string(to_string(spawn([] {}).state())));
    co_await shield(sleep(1ms));
  });
  run_queued();
  const auto queued = spawn([] { FAIL_CHECK("it ran"); });
  const auto drained = own.drain();
  own.stop();
  own.stop();
  CHECK(order == strings{"cancelled", "spawn closed", "ended", "closed"});
  CHECK(task.state() == future_state::resolved);
  CHECK(queued.state() == cancelled);
  CHECK(drained.state() == future_state::resolved);
}

TEST_CASE("a shield holds during a stop, whoever owns the shielded task") {
  loop own;
  const auto gate = make_promise<void>();
  xfuture<void> shielded;
  std::optional<listener> opener;
  const auto clean_up = [&]() -> xfuture<void> { co_await observe(gate.future); };
  const auto body = [&]() -> xfuture<void> {
    const token_callback on_stop(this_task::token(),
                                 [&] { opener.emplace(sleep(1ms), [&] { gate.promise.resolve(); }); });
    shielded = clean_up();
    co_await shield(shielded);
  };
  SECTION("a spawned task") { static_cast<void>(spawn(body)); }
  SECTION("a group that nobody joins") { static_cast<void>(task_group().spawn(body)); }
  SECTION("a with_group that nobody awaits") {
    static_cast<void>(with_group([&](task_group& /*group*/) { return body(); }));
  }
  SECTION("a kept call that nobody awaits") { static_cast<void>(detail::call_and_keep(body)); }
  run_queued();
  own.stop();
  CHECK(shielded.state() == future_state::resolved);
}

TEST_CASE("a stop cancels a shielded task that nobody waits for") {
  loop own;
  const auto orphan = shield(spawn(forever));
  run_queued();
  own.stop();
  CHECK(orphan.state() == cancelled);
}

TEST_CASE("a callback that a stop runs cannot drive the loop") {
  loop own;
  const auto gate = make_promise<void>();
  std::string refusal;
  const token_callback callback(gate.promise.token(), [&] {
    refusal = thrown_kind([] { forever().wait_for(0s); });
    gate.promise.cancel();
  });
  const auto task = spawn([&] { return gate.future; });
  run_queued();
  own.stop();
  CHECK(refusal == "state");
}

TEST_CASE("handles outlive their loop, and are dropped on any thread") {
  std::optional<loop_handle> handle;
  task name;
  xfuture<int> value;
  run([&] {
    handle = this_loop();
    value = spawn([] { return 3; }, {.name = "gone", .handle = &name});
    return value;
  });
  CHECK(handle->spawn([] { FAIL_CHECK("it ran"); }).state() == closed);
  CHECK(handle->drain().state() == closed);
  name.unpark();
  CHECK(name.name() == "gone");
  CHECK(value.get() == 3);
  std::jthread([&] {
    handle.reset();
    name = {};
    value = {};
  }).join();
}

TEST_CASE("every spawn that races with a stop ends") {
  for (int round = 0; round < 30; ++round) {
    runtime loops(1);
    std::vector<xfuture<void>> tasks;
    std::latch begun(1);
    std::jthread spawner([&, target = loops.at(0)] {
      tasks.push_back(target.spawn(forever));
      begun.count_down();
      while (tasks.size() < 2000 && tasks.back().state() != closed) tasks.push_back(target.spawn(forever));
    });
    begun.wait();
    loops.stop();
    spawner.join();
    CHECK(std::ranges::all_of(tasks, &any_future::done));
  }
}

// Stays pending until it is told to end, and notes every cancel that reaches it.
struct held_operation final : detail::loop_operation<void> {
  held_operation(const loop_handle& owner, int& cancels)
      : loop_operation(*detail::access::core_of(owner)), cancels_seen(cancels) {}
  void start() noexcept override {}
  void withdraw() noexcept override {}
  void on_cancel() noexcept override { ++cancels_seen; }
  int& cancels_seen;
};

TEST_CASE("a cancel that is on its way from another thread cannot hit a later operation") {
  const loop own;
  int cancels = 0;
  auto* first = new held_operation(own, cancels);
  const auto earlier = first->launch();
  std::jthread([&] { earlier.cancel(); }).join();
  first->resolve();
  auto* second = new held_operation(own, cancels);
  const auto later = second->launch();
  run_queued();
  CHECK(cancels == 0);
  later.cancel();
  run_queued();
  CHECK(cancels == 1);
  second->cancel();
}

TEST_CASE("a sleep may be cancelled from another thread as it ends") {
  const runtime loops(1);
  any_future asleep;
  race([&] { asleep = loops.spawn([] { return any_future(sleep(20us)); }).get(); },
       [&] { return ending_of(asleep) == cancelled || asleep.state() == future_state::resolved; },
       [&] { asleep.cancel(); });
}

TEST_CASE("a runtime has a thread for each loop, takes them in turn, and knows no other runtime") {
  runtime first(3);
  const runtime second(1);
  const auto where = [] { return std::this_thread::get_id(); };
  std::set threads = {where(), second.spawn(where).get()};
  for (std::size_t count = 0; count < 2 * first.size(); ++count) threads.insert(first.spawn(where).get());
  CHECK(threads.size() == 5);
  CHECK(first.at(1).spawn(this_loop).get() == first.at(1));

  const auto stopped = first.spawn(forever);
  const auto going = second.spawn(forever);
  first.stop();
  CHECK(stopped.state() == cancelled);
  CHECK(first.spawn(where).state() == closed);
  CHECK(threads.contains(second.spawn(where).get()));
  CHECK_FALSE(going.done());
}

TEST_CASE("a runtime's drain waits for every loop") {
  const runtime loops(2);
  const auto held = loops.at(1).spawn(forever);
  const auto drained = loops.drain();
  const auto given_up = loops.drain();
  given_up.cancel();
  CHECK(ending_of(given_up) == cancelled);
  CHECK_FALSE(drained.done());
  CHECK(held.cancel());
  drained.get();
  CHECK(held.done());
}

TEST_CASE("a runtime may be destroyed by a listener") {
  auto loops = std::make_unique<runtime>(1);
  const auto task = loops->spawn(forever);
  loops->spawn([] {}).get();
  const auto trigger = make_promise<void>();
  const listener destroying(trigger.future, [&] { loops.reset(); });
  trigger.promise.resolve();
  CHECK(task.state() == cancelled);
}

TEST_CASE("misusing a runtime gives an error") {
  CHECK(thrown_kind([] { runtime(0); }) == "argument");
  CHECK(thrown_kind([] { runtime(1025); }) == "argument");
  runtime loops(1);
  CHECK(thrown_kind([&] { loops.at(1); }) == "range");
  CHECK(error_kind_of(loops.spawn([&] { loops.stop(); })) == "state");
  CHECK(error_kind_of(loops.spawn([&] { return loops.drain(); })) == "state");
}

}  // namespace
}  // namespace xf::test
