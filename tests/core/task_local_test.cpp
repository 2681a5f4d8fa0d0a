#include <memory>
#include <string>

#include "tests/core/helpers.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/sanitized.hpp"

namespace xf::test {
namespace {

task_local<std::string> tenant;
task_local<std::shared_ptr<int>> held;

std::string seen_tenant() { return tenant.find() != nullptr ? tenant.get() : "none"; }

xfuture<std::string> tenant_after(clock::duration delay) {
  co_await sleep(delay);
  co_return seen_tenant();
}

TEST_CASE("a task-local value lasts for its scope, and an inner one hides it") {
  CHECK(thrown_kind([] { tenant.get(); }) == "state");
  {
    const local_scope outer = tenant.set("a");
    {
      const local_scope other = held.set(std::make_shared<int>(1));
      const local_scope inner = tenant.set("b");
      CHECK(tenant.get() == "b");
      CHECK(*held.get() == 1);
    }
    CHECK(tenant.get() == "a");
    CHECK(held.find() == nullptr);
  }
  CHECK(task_locals::current().empty());
}

TEST_CASE("everything that is started inherits the value, and keeps it after its scope has ended") {
  const test_loop loop;
  const runtime other(1);
  const thread_pool pool({.threads = 1});
  const auto later = make_promise<void>();
  strings from_callbacks;
  const auto note = [&] { from_callbacks.push_back(seen_tenant()); };
  const auto waiting_job = [] {
    sleep(1s).get();
    return seen_tenant();
  };
  std::vector<xfuture<std::string>> started;
  std::vector<xfuture<void>> others;
  {
    const local_scope scope = tenant.set("a");
    started = {tenant_after(1s),
               spawn([] { return tenant_after(1s); }),
               spawn(waiting_job),
               start_job(waiting_job),
               other.spawn(seen_tenant),
               blocking(seen_tenant),
               pool.submit(seen_tenant),
               later.future.then(seen_tenant),
               later.future.then(seen_tenant, other.at(0)),
               spawn_steps([]() -> step_result<std::string> { return seen_tenant(); })};
    others = {with_cleanup([] { return sleep(1s); }, note), for_each(std::vector{1, 2, 3}, 1, [&](int /*item*/) {
                note();
                return sleep(1s);
              })};
  }
  const local_scope unrelated = tenant.set("the resolver's");
  later.promise.resolve();
  for (const auto& each : started) CHECK(each.get() == "a");
  for (const auto& each : others) each.get();
  CHECK(from_callbacks == strings(4, "a"));
  CHECK(tenant.get() == "the resolver's");
}

TEST_CASE("tasks that wait inside their scopes never see each other's values") {
  const test_loop loop;
  strings seen;
  const auto coroutine = [&](std::string name, clock::duration pause) -> xfuture<void> {
    {
      const local_scope scope = tenant.set(name);
      co_await sleep(pause);
      seen.push_back(seen_tenant());
    }
    co_await sleep(10s);
    seen.push_back(name + " had " + seen_tenant());
  };
  xfuture<void> all;
  {
    const local_scope scope = tenant.set("root");
    xfuture<void> slow = coroutine("slow", 3s);
    xfuture<void> job = start_job([&] {
      const local_scope own = tenant.set("job");
      sleep(2s).get();
      seen.push_back(seen_tenant());
    });
    CHECK(tenant.get() == "root");
    all = gather(std::move(slow), std::move(job), coroutine("quick", 1s));
  }
  all.get();
  CHECK(seen == strings{"quick", "job", "slow", "quick had root", "slow had root"});
  CHECK(seen_tenant() == "none");
}

TEST_CASE("a listener, and work that is started afresh, have no values") {
  const test_loop loop;
  const local_scope scope = tenant.set("a");
  const task_locals saved = task_locals::current();
  const auto ends = make_promise<void>();
  strings seen;
  const listener listening(ends.future, [&] {
    seen.push_back(seen_tenant());
    const local_scope restored = saved.enter();
    seen.push_back(seen_tenant());
  });
  ends.promise.resolve();
  CHECK(seen == strings{"none", "a"});

  const auto afresh = [] {
    const local_scope fresh = task_locals().enter();
    return tenant_after(1s);
  };
  CHECK(afresh().get() == "none");
}

TEST_CASE("an inherited value is gone when the last future that had it ends, also one that never ran") {
  const test_loop loop;
  const runtime other(1);
  const auto never = make_promise<void>();
  const std::vector<std::function<xfuture<void>()>> starters = {
      [] { return []() -> xfuture<void> { co_await sleep(1s); }(); },
      [&] { return other.spawn([] { return yield(); }); },
      [&] { return other.spawn([] {}); },
      [] { return blocking([] {}); },
      [] { return sleep(1s).then([] {}); },
      [&] { return observe(never.future).then([] {}); },
      [] { return spawn([] {}); }};
  for (const bool cancels : {false, true}) {
    for (const auto& start : starters) {
      std::weak_ptr<int> watched;
      xfuture<void> work;
      {
        const local_scope scope = held.set(std::make_shared<int>());
        watched = held.get();
        work = start();
      }
      if (cancels || work.wait_for(1min) != wait_status::ok) work.cancel();
      work.wait();
      CHECK(watched.expired());
    }
  }
}

TEST_CASE("tasks that each set a value and spawn the next keep only the latest") {
  const test_loop loop;
  const auto counted = std::make_shared<int>();
  long most_alive = 0;
  const std::function<void(int)> next = [&](int left) {
    const local_scope first = held.set(counted);
    const local_scope second = tenant.set("a");
    most_alive = std::max(most_alive, counted.use_count() - 1);
    if (left != 0) loop.execute([&next, left] { next(left - 1); });
  };
  next(100);
  loop.drain().get();
  CHECK(most_alive == 2);
}

TEST_CASE("a fiber cannot be suspended inside a scope of its own") {
  fiber body([] {
    const local_scope scope = tenant.set("a");
    fiber::suspend();
  });
  CHECK(thrown_kind([&] { body.resume(); }) == "state");
  CHECK(seen_tenant() == "none");
}

TEST_CASE("in the steady state setting and inheriting a value allocate nothing") {
  const test_loop loop;
  const auto round = [] {
    const local_scope scope = tenant.set("short");
    return tenant_after(1s).get();
  };
  const allocation_counter allocations;
  round();
  const std::size_t before = allocations.made();
  const std::string seen = round();
  const std::size_t made = allocations.made() - before;
  CHECK(seen == "short");
  if (!sanitized) CHECK(made == 0);
}

TEST_CASE("a thread that has no loop is told of xf::run, and its calls work in there") {
  const auto never = make_promise<void>();
  const auto each = [] { return for_each(std::vector{1, 2}, 2, [](int /*item*/) { return sleep(1ms); }); };
  const auto bounded = [&] { return timeout(observe(never.future), 1ms); };
  const std::string advice = ": this thread has no loop: make the call inside xf::run";
  CHECK(message_of(sleep(1ms)).starts_with("sleep" + advice));
  CHECK(message_of(bounded()).starts_with("timeout" + advice));
  CHECK(message_of(each()).starts_with("for_each" + advice));
  CHECK_FALSE(has_loop());

  CHECK(thrown_kind([&] { run(each); }) == "none");
  CHECK(thrown_kind([&] { run(bounded); }) == "timeout");
  const runtime other(1);
  CHECK(run([&] { return has_loop() && this_loop().is_current() && !other.at(0).is_current(); }));
}

}  // namespace
}  // namespace xf::test
