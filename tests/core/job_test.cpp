#include <sys/mman.h>

#include <algorithm>
#include <functional>
#include <iostream>

#include "tests/core/helpers.hpp"
#include "tests/core/system.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/sanitized.hpp"

namespace xf::test {
namespace {

using Catch::Matchers::EndsWith;

int get_from_depth(const xfuture<int>& future, int depth) {
  return depth == 0 ? future.get() : get_from_depth(future, depth - 1) + 1;
}

xfuture<int> after_a_sleep(int value) {
  co_await sleep(10ms);
  co_return value;
}

TEST_CASE("a job waits at any depth, on its loop's thread, and only the job waits") {
  const loop own;
  const auto gate = make_promise<int>();
  const auto thread = std::this_thread::get_id();
  const auto deep = spawn([&] {
    const int value = get_from_depth(gate.future, 200);
    CHECK(std::this_thread::get_id() == thread);
    return value;
  });
  CHECK(spawn([] { return after_a_sleep(3).get() + after_a_sleep(4).get(); }).get() == 7);
  CHECK_FALSE(deep.done());
  const std::jthread producer([&] { gate.promise.resolve(1); });
  CHECK(deep.get() == 201);
}

TEST_CASE("a job is a future to coroutines, combinators, continuations and threads") {
  const runtime loops(1);
  const auto job = [] { return after_a_sleep(2).get(); };
  const auto sum = loops.spawn([&]() -> xfuture<int> {
    const auto [first, second] = co_await gather(spawn(job), start_job(job));
    co_return first + second + co_await spawn(job).then([](int value) { return 10 * value; });
  });
  CHECK(sum.get() == 24);
  CHECK(*loops.spawn([] { return std::make_unique<int>(5); }).get() == 5);
}

TEST_CASE("a function is a job exactly if it returns no future") {
  const loop own;
  const auto in_coroutine = []() -> xfuture<bool> { co_return this_job::active(); };
  CHECK_FALSE(this_job::active());
  CHECK(spawn(this_job::active).get());
  CHECK_FALSE(spawn([] { return resolved(this_job::active()); }).get());
  CHECK_FALSE(spawn([&] { return in_coroutine().get(); }).get());
}

TEST_CASE("start_job runs at once up to its first wait, and is resumed by the loop and not by the completion") {
  const loop own;
  const auto gate = make_promise<void>();
  std::string steps;
  task handle;
  const auto body = [&] {
    steps += this_task::name();
    gate.future.get();
    steps += " woke";
  };
  const auto outcome = start_job(body, {.name = "eager", .handle = &handle});
  gate.promise.resolve();
  CHECK(steps == "eager");
  CHECK(handle.state() == task_state::running);
  outcome.get();
  CHECK(steps == "eager woke");
  CHECK(handle.state() == task_state::succeeded);
}

TEST_CASE("a job that a listener starts may wait, and leaves the other listeners their order") {
  const loop own;
  const auto trigger = make_promise<void>();
  const auto second = make_promise<void>();
  std::string steps;
  xfuture<void> job;
  const listener put_off(second.future, [&] { steps += "put off, "; });
  const listener starting(trigger.future, [&] {
    second.promise.resolve();
    job = start_job([&] {
      steps += "job, ";
      sleep(0s).get();
      steps += "woke";
    });
    steps += "started, ";
  });
  trigger.promise.resolve();
  job.get();
  CHECK(steps == "job, started, put off, woke");
}

TEST_CASE("exceptions, catch blocks and destructors work across a job's waits") {
  const loop own;
  const auto juggle = [](const std::string& name) {
    try {
      const auto waits_while_unwinding = on_destruction([] {
        sleep(0s).get();
        CHECK(std::uncaught_exceptions() == 1);
      });
      throw std::domain_error(name);
    } catch (const std::exception& caught) {
      this_job::yield();
      CHECK(caught.what() == name);
      throw;
    }
  };
  const auto first = spawn([&] { juggle("first"); });
  const auto second = spawn([&] { juggle("second"); });
  CHECK(spawn([] { return std::uncaught_exceptions() == 0 && !std::current_exception(); }).get());
  CHECK_THROWS_WITH(second.get(), "second");
  CHECK_THROWS_AS(first.get(), std::domain_error);
  CHECK_THROWS_WITH(first.get(), "first");
}

TEST_CASE("a value's destructor may wait in a job") {
  const loop own;
  int destroyed = 0;
  const auto drop_a_future = [&] {
    static_cast<void>(resolved(on_destruction([&] {
      this_job::yield();
      ++destroyed;
    })));
  };
  for (int count = 0; count < 20; ++count) static_cast<void>(spawn(drop_a_future));
  own.drain().get();
  CHECK(destroyed == 20);
}

TEST_CASE("a job's locals and captures are gone before its future ends") {
  const loop own;
  std::string steps;
  const auto outcome = spawn([&, held = on_destruction([&] { steps += "capture "; })] {
    const auto local = on_destruction([&] { steps += "local "; });
    this_job::yield();
  });
  const listener ended(outcome, [&] { steps += "ended"; });
  outcome.get();
  CHECK(steps == "local capture ended");
}

TEST_CASE("a job that never waits makes no future but its own, and its waits allocate nothing") {
  const loop own;
  const auto ready = resolved(1);
  const auto gate = make_promise<int>();
  {
    const allocation_counter counter;
    const auto outcome = start_job([&] { return get_from_depth(ready, 3); });
    const std::size_t made = counter.made();
    CHECK(outcome.done());
    CHECK(made == 3);  // the future, the task and the job
  }
  std::optional<allocation_counter> counter;
  std::size_t made = 0;
  const auto waiter = start_job([&] {
    counter.emplace();
    gate.future.get();
    this_job::yield();
    made = counter->made();
  });
  gate.promise.resolve(1);
  waiter.get();
  CHECK(made == 0);
}

TEST_CASE("get in a job passes a request on, and lasts until that future ends") {
  const loop own;
  const auto gate = make_promise<int>();
  const auto inner = [&] { return gate.future.get(); };
  const auto outer = start_job([&] { return start_job(inner).get(); });
  outer.cancel();
  run_queued();
  CHECK(gate.promise.token().requested());
  CHECK_FALSE(outer.done());
  const bool confirms = GENERATE(true, false);
  confirms ? gate.promise.cancel() : gate.promise.resolve(1);
  CHECK(ending_of(outer) == (confirms ? cancelled : future_state::resolved));
}

TEST_CASE("wait in a job describes the job alone, and cancels nothing") {
  const test_loop own;
  const auto gate = make_promise<void>();
  const token_source stop;
  std::vector<wait_status> seen;
  const auto job = start_job([&] {
    seen.push_back(gate.future.wait(clock::never, stop.token()));
    seen.push_back(gate.future.wait_for(1min));
    const auto failing = timeout(forever(), 1min);
    seen.push_back(failing.wait());
    CHECK(error_kind_of(failing) == "timeout");
    seen.push_back(gate.future.wait());
  });
  stop.cancel();
  CHECK(job.wait_for(1h) == wait_status::timeout);
  job.cancel();
  job.get();
  CHECK(seen == std::vector{wait_status::cancelled, wait_status::timeout, wait_status::ok, wait_status::cancelled});
  CHECK_FALSE(gate.promise.token().requested());
}

TEST_CASE("a request to a job stays in force, except under a shield, and does not decide how it ends") {
  const test_loop own;
  const auto job = start_job([] {
    strings kinds = {error_kind_of(forever()), error_kind_of(forever()), thrown_kind([] { this_job::yield(); })};
    kinds.push_back(error_kind_of(shield(sleep(1s))));
    CHECK(this_task::token().requested());
    return kinds;
  });
  job.cancel();
  CHECK(job.get() == strings{"cancelled", "cancelled", "cancelled", "none"});
  CHECK(ending_of(spawn([] { confirm_cancel(); })) == cancelled);
  const auto unasked = spawn([] { error::cancelled().raise(); });
  CHECK(error_kind_of(unasked) == "cancelled");
  CHECK(unasked.state() == future_state::failed);
}

TEST_CASE("with_cleanup in a job shields a clean-up that waits on the job's own stack") {
  const test_loop own;
  bool cleaned = false;
  const auto clean_up = [&] {
    sleep(1s).get();
    this_job::yield();
    cleaned = sleep(1s).wait() == wait_status::ok;
  };
  const auto job = start_job([&] {
    CHECK(error_kind_of(with_cleanup([] { forever().get(); }, clean_up)) == "cancelled");
    forever().get();
  });
  job.cancel();
  CHECK(ending_of(job) == cancelled);
  CHECK(cleaned);
}

TEST_CASE("a job parks, and its other waits swallow no wake-up") {
  const loop own;
  task handle;
  const auto job = start_job(
      [] {
        sleep(0s).get();
        this_task::park().get();
        this_task::park().get();
      },
      {.handle = &handle});
  handle.unpark();
  run_queued();
  CHECK_FALSE(job.done());
  const std::jthread waker([&] { handle.unpark(); });
  job.get();
}

TEST_CASE("a stop cancels a job and lets it unwind its own stack") {
  loop own;
  bool cleaned = false;
  const auto job = start_job([&] {
    const auto local = on_destruction([&] {
      shield(sleep(1ms)).get();
      cleaned = true;
    });
    forever().get();
  });
  own.stop();
  CHECK(cleaned);
  CHECK(job.state() == cancelled);
}

TEST_CASE("a job's wait may be ended and cancelled from two other threads at once") {
  const runtime loops(1);
  promise_and_future<int> gate;
  xfuture<int> job;
  race(
      [&] {
        gate = make_promise<int>();
        job = loops.spawn([awaited = gate.future] { return observe(awaited).get(); });
      },
      [&] { return ending_of(job) == cancelled || job.get() == 1; }, [&] { gate.promise.resolve(1); },
      [&] { job.cancel(); });
}

TEST_CASE("no_suspend refuses every way to suspend, and nothing else") {
  const loop own;
  const auto pending_future = forever();
  bool other_ran = false;
  const auto refuse_all = [&] {
    const auto other = spawn([&] { other_ran = true; });
    {
      const no_suspend outer;
      static_cast<void>(no_suspend());
      CHECK_THROWS_WITH(pending_future.get(), EndsWith("no_suspend scope, where no other task may run"));
      CHECK(thrown_kind([&] { pending_future.wait_for(0s); }) == "state");
      CHECK(thrown_kind([] { this_job::yield(); }) == "state");
      CHECK(resolved(1).get() == 1);
      CHECK_FALSE(after_a_sleep(1).done());
      CHECK_FALSE(other_ran);
    }
    other.get();
  };
  SECTION("in a job") { spawn(refuse_all).get(); }
  SECTION("on the loop's thread") { refuse_all(); }
  SECTION("in a coroutine") {
    const auto awaiting = [&]() -> xfuture<void> {
      const no_suspend unbroken;
      for (int count = 0; count < 1000; ++count) co_await resolved();
      other_ran = true;
      co_await pending_future;
    };
    const auto outcome = awaiting();
    CHECK(outcome.done());
    CHECK(error_kind_of(outcome) == "state");
  }
  CHECK(other_ran);
}

TEST_CASE("a job cannot wait inside a listener, a token's callback or a coroutine that it calls") {
  const loop own;
  const auto pending_future = forever();
  strings refusals;
  const auto try_to_wait = [&] {
    refusals.push_back(error_kind_of(pending_future));
    refusals.push_back(thrown_kind([] { this_job::yield(); }));
  };
  const auto in_coroutine = [&]() -> xfuture<void> { co_return try_to_wait(); };
  spawn([&] {
    const auto trigger = make_promise<void>();
    const listener listening(trigger.future, try_to_wait);
    const token_callback callback(trigger.promise.token(), try_to_wait);
    trigger.future.cancel();
    trigger.promise.resolve();
    in_coroutine().get();
    this_job::yield();
  }).get();
  CHECK(refusals == strings(6, "state"));
}

TEST_CASE("a job that cannot start says why") {
  CHECK(error_kind_of(start_job([] {})) == "state");
  const loop own({.max_jobs = 2});
  CHECK(error_kind_of(start_job(std::function<void()>())) == "argument");
  CHECK(error_kind_of(spawn([] {}, {.stack_size = 100})) == "argument");
  const auto hold = [] { forever().get(); };
  const std::array held = {start_job(hold), start_job(hold)};
  task handle;
  const auto one_more = spawn([] { FAIL_CHECK("it ran"); }, {.handle = &handle});
  CHECK(error_kind_of(one_more) == "memory");
  CHECK_THAT(message_of(one_more), EndsWith("already has 2 stacks, which is its max_jobs"));
  CHECK(handle.state() == task_state::failed);
  const task_group group;
  CHECK(error_kind_of(group.spawn([] {})) == "memory");
  CHECK(error_kind_of(group.join()) == "memory");
  held[0].cancel();
  held[0].wait();
  CHECK(spawn([] { return true; }).get());
}

TEST_CASE("whichever allocation fails, a job fails with a lack of memory and gives its stack back") {
  const auto shortage = GENERATE(failing_allocation::shortage::once, failing_allocation::shortage::lasting);
  const loop own({.max_jobs = 2});
  const auto inner = [] {
    const auto asleep = sleep(0s);
    asleep.wait_for(1h);
    asleep.get();
    return 5;
  };
  xfuture<int> outcome;
  const auto failures = fail_each_allocation(
      [&] {
        outcome = spawn([&] { return start_job(inner, {.name = "a name that is too long for a small string"}).get(); });
        outcome.wait();
      },
      [&](bool lacked) {
        own.drain().get();
        if (!outcome.valid()) return;
        const result<int> ended = std::exchange(outcome, {}).result();
        CHECK((ended ? *ended == 5 : lacked && ended.error().is(error_kind::memory)));
      },
      shortage);
  CHECK(failures > 8);
}

bool guards_need_no_mapping() {
  constexpr int guard_install = 102;
  void* const page = ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const bool installed = ::madvise(page, 1, guard_install) == 0;
  ::munmap(page, 1);
  return installed;
}

TEST_CASE("100,000 jobs wait at once in under 8 KiB each", "[.alone]") {
  const bool measures = !sanitized && guards_need_no_mapping() && ::sysconf(_SC_PAGESIZE) == 4096;
  const std::size_t count = measures ? 100'000 : 1000;
  const auto resident = [] { return 1024 * (process_status_kib("VmRSS") + process_status_kib("VmPTE")); };
  const loop own;
  const auto gate = make_promise<int>();
  std::size_t woken = 0;
  const std::size_t before = resident();
  for (std::size_t index = 0; index < count; ++index) {
    static_cast<void>(spawn([&] { woken += gate.future.get() == 1 ? 1U : 0U; }));
  }
  run_queued();
  const std::size_t each = (resident() - before) / count;
  gate.promise.resolve(1);
  own.drain().get();
  CHECK(woken == count);
  if (!measures) return;
  std::cout << count << " waiting jobs take " << each << " bytes each, with their page tables\n";
  CHECK(each < 8192);
}

}  // namespace
}  // namespace xf::test
