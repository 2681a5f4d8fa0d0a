#include <algorithm>

#include <nlohmann/json.hpp>

#include <xfuture/core/test_loop.hpp>
#include <xfuture/graph.hpp>

#include "tests/core/helpers.hpp"
#include "tests/core/small_stack.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

using nlohmann::json;

// Each awaits on the line after its constant.
constexpr int line_of_await = __LINE__ + 1;
xfuture<void> await(xfuture<void> awaited) { co_await awaited; }
constexpr int line_of_get = __LINE__ + 1;
void get_in_a_job(const xfuture<void>& awaited) { awaited.get(); }

/// Writes "@await" and "@get" for those two places.
std::string abridged(std::string text) {
  for (const auto& [line, mark] : {std::pair(line_of_await, "@await"), std::pair(line_of_get, "@get")}) {
    const std::string place = std::string("at ") + __FILE__ + ':' + std::to_string(line);
    for (auto at = text.find(place); at != std::string::npos; at = text.find(place, at)) {
      text.replace(at, place.size(), mark);
    }
  }
  return text;
}

struct dumped_loop {
  template <class F>
  xfuture<void> start(std::string_view name, F function) {
    return own.spawn(std::move(function), {.name = name});
  }
  std::string text(std::size_t depth = 32) const { return abridged(dump_tasks(own, {.max_depth = depth}).get()); }
  json tasks() const { return json::parse(dump_tasks(own, {.format = dump_format::json}).get()).at("tasks"); }

  test_loop own;
  promise_and_future<void> gate = make_promise<void>();  // closed before the loop stops
};

TEST_CASE_METHOD(dumped_loop, "a dump shows each task's name, place, wait and age") {
  CHECK(text().empty());
  CHECK(tasks() == json::array());
  const auto older = start("coroutine", [] { return await(await(forever())); });
  own.advance(2s);
  const auto job = start("job", [&] { get_in_a_job(gate.future); });
  const auto bare = start("", [] { return this_task::park(); });
  own.advance(500ms);
  CHECK(text() ==
        "task \"coroutine\" @await, waiting, 2500 ms\n"
        "  task \"coroutine\" @await, waiting, 2500 ms\n"
        "    sleep\n"
        "task \"job\" @get, waiting, 500 ms\n"
        "  a promise\n"
        "task, waiting, 500 ms\n"
        "  unpark\n");
  const json leaf = {{"operation", "a promise"}, {"waits_for", json::array()}};
  CHECK(tasks().at(1) == json{{"task", "job"},
                              {"loop", 0},
                              {"file", __FILE__},
                              {"line", line_of_get},
                              {"state", "waiting"},
                              {"waited_ms", 500},
                              {"waits_for", json::array({leaf})}});
  gate.promise.resolve();
  older.cancel();
  bare.cancel();
  all(older, job, bare).wait();
  CHECK(text().empty());
}

TEST_CASE_METHOD(dumped_loop, "a dump shows tasks that are queued or ready") {
  const auto woken = await(gate.future);
  const auto dump = dump_tasks(own);
  const auto queued = start("later", [] {});
  gate.promise.resolve();
  CHECK(abridged(dump.get()) == "task @await, ready, 0 ms\ntask \"later\", queued\n");
  queued.get();
}

TEST_CASE_METHOD(dumped_loop, "a dump follows combinators, continuations, timeouts and groups") {
  const auto ignore = [](const auto&) {};
  const auto grouped = with_group([](const task_group&) { return shield(sleep(1h)); });
  const auto top = await(gather(resolved(), timeout(await(forever()), 1h), any(forever(), gate.future).then(ignore),
                                resolved().finally([] { return sleep(1h); }), grouped));
  CHECK(text() ==
        "task @await, waiting, 0 ms\n"
        "  gather\n"
        "    timeout\n"
        "      task @await, waiting, 0 ms\n"
        "        sleep\n"
        "    then\n"
        "      any\n"
        "        sleep\n"
        "        a promise\n"
        "    finally\n"
        "      sleep\n"
        "    task group\n"
        "      sleep\n");
}

TEST_CASE_METHOD(dumped_loop, "a cancelled gather shows the source that holds it up") {
  const auto top = await(gather(forever(), gate.future));
  top.cancel();
  run_queued();
  CHECK(text() == "task @await, waiting, 0 ms\n  gather\n    a promise\n");
  gate.promise.resolve();
}

TEST_CASE_METHOD(dumped_loop, "a shared future is written out once, and so is a ring") {
  const captured_log broken_ring;
  xfuture<void> shared = await(gate.future);
  // Written out in full, this would have 2^30 lines.
  for (int level = 0; level < 30; ++level) shared = gather(shared, shared);
  const auto top = await(shared);
  const std::string diamonds = text(100);
  CHECK(std::ranges::count(diamonds, '\n') == 63);
  CHECK(diamonds.ends_with("\n    gather (see above)\n"));
  gate.promise.resolve();
  top.get();

  xfuture<void> ring;
  ring = start("ring", [&] { return await(observe(ring)); });
  CHECK(text() == "task \"ring\" @await, waiting, 0 ms\n  task \"ring\" @await, waiting, 0 ms (see above)\n");
}

TEST_CASE_METHOD(dumped_loop, "a task below the greatest depth starts a tree of its own") {
  const auto inner = start("inner", forever);
  const auto outer = start("outer", [&] { return gather(first(gather(inner))); });
  CHECK(text(2) == "task \"outer\", waiting, 0 ms\n  gather (truncated)\ntask \"inner\", waiting, 0 ms\n  sleep\n");
  CHECK(error_kind_of(dump_tasks(own, {.max_depth = 0})) == "argument");
  CHECK(message_of(dump_tasks(own, {.max_depth = 101})) == "dump_tasks: max_depth must be from 1 to 100");
}

TEST_CASE("long chains are dumped on a small stack") {
  std::string text;
  on_small_stack([&] {
    const dumped_loop dumped;
    xfuture<void> last = await(dumped.gate.future);
    for (int link = 0; link < 2000; ++link) last = std::move(last).then([] {});
    for (int link = 0; link < 2000; ++link) last = shield(std::move(last));
    last = await(last);
    text = dumped.text(3);
    dumped.gate.promise.resolve();
  });
  CHECK(text == "task @await, waiting, 0 ms\n  then\n    then (truncated)\ntask @await, waiting, 0 ms\n  a promise\n");
}

TEST_CASE_METHOD(dumped_loop, "names and descriptions stay text") {
  struct described {
    static std::string describe() { return "one\ntwo"; }
    bridge<void> out{this};
  };
  auto* operation = new described;
  xfuture<void> awaited = operation->out.future();
  operation->out.ready();
  const auto named = start("\"}\n\x1b[2J\x7f\xc2\x9b\xff", [&] { return awaited; });
  CHECK(text() == R"(task "\"}\n\u001b[2J\u007f\u009b\ufffd", waiting, 0 ms)"
                  "\n"
                  R"(  one\ntwo)"
                  "\n");
  CHECK(tasks().at(0).at("task") == "\"}\n\x1b[2J\x7f\xc2\x9b\xef\xbf\xbd");
  operation->out.resolve();
}

TEST_CASE_METHOD(dumped_loop, "a task that asks is seen waiting for its dump, also while the loop stops") {
  std::string seen;
  const auto ask = [&]() -> xfuture<void> {
    co_await settle(forever());
    seen = co_await shield(dump_tasks(own));
  };
  const auto asking = ask();
  own.stop();
  CHECK(seen.starts_with("task at "));
  CHECK(seen.ends_with(" dump_tasks\n"));
  CHECK(dump_tasks(own).state() == closed);
}

TEST_CASE("a tree spans the loops of a runtime, and a dump of a stuck loop can be cancelled") {
  const runtime workers(2);
  const auto inner = workers.at(1).spawn([] { return await(forever()); }, {.name = "inner"});
  const auto outer = workers.at(0).spawn([inner] { return await(inner); }, {.name = "outer"});
  std::string text = abridged(dump_tasks(workers).get());
  for (auto end = text.find(" ms"); end != std::string::npos; end = text.find(" ms")) {
    const auto start = text.rfind(',', end);
    text.erase(start, end + 3 - start);
  }
  CHECK(text ==
        "task \"outer\" on loop 0 @await, waiting\n"
        "  task \"inner\" on loop 1 @await, waiting\n"
        "    sleep\n");

  const standstill stuck(workers);
  const auto never = dump_tasks(workers);
  never.cancel();
  CHECK(never.state() == cancelled);
}

TEST_CASE("dumps are taken while other loops end what they show") {
  const runtime workers(2);
  const auto churn = [&](std::size_t other) -> xfuture<void> {
    for (int round = 0; round < 200; ++round) {
      const auto far = [] { return gather(yield(), yield().then([] { return yield(); })); };
      co_await gather(workers.at(other).spawn(far), any(workers.at(other).spawn(far)).finally([] {}));
    }
  };
  const auto both =
      gather(workers.at(0).spawn([&] { return churn(1); }), workers.at(1).spawn([&] { return churn(0); }));
  while (!both.done()) REQUIRE(json::accept(dump_tasks(workers, {.format = dump_format::json}).get()));
  both.get();
}

TEST_CASE_METHOD(dumped_loop, "a dump that runs out of memory fails, and disturbs no task") {
  const captured_log abandoned;
  const auto top = await(gather(await(gate.future), forever()));
  const std::string expected = text();
  const auto dump = [&] { static_cast<void>(dump_tasks(own).get()); };
  CHECK(fail_each_allocation(dump, [&](bool /*met_failure*/) { CHECK(text() == expected); }) > 0);
  gate.promise.resolve();
}

TEST_CASE("a stopping loop ends the hopeless waits under a combinator before that of the task above it", "[.alone]") {
  const captured_log broken_waits;
  const auto idle = make_promise<void>();
  strings unwound;
  const auto noting = [&](const char* name, xfuture<void> awaited) -> xfuture<void> {
    const auto local = on_destruction([&] { unwound.emplace_back(name); });
    co_await awaited;
  };
  loop own;
  const auto caller = noting("caller", gather(idle.future.then([] {}), noting("callee", await(idle.future))));
  own.stop();
  CHECK(unwound == strings{"callee", "caller"});
}

TEST_CASE("a stall report names the combinators and continuations on its way", "[.alone]") {
  const captured_log broken_wait;
  const loop own;
  const auto idle = make_promise<void>();
  xfuture<void> ring;
  ring = own.spawn([&] { return await(gather(idle.future, ring.then([] {}))); }, {.name = "ring"});
  std::string report;
  try {
    ring.get();
  } catch (const exception& stalled) {
    report = abridged(stalled.what());
  }
  CHECK_THAT(report, Catch::Matchers::EndsWith(R"(ring: "ring" @await -> gather -> then -> "ring" @await)"));
}

}  // namespace
}  // namespace xf::test
