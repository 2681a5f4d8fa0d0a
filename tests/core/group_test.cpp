#include <algorithm>
#include <functional>
#include <iterator>
#include <ranges>
#include <sstream>

#include "tests/core/helpers.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

xfuture<void> slow_to_cancel(xfuture<void> clean_up) {
  static_cast<void>(co_await settle(forever()));
  co_await shield(clean_up);
  confirm_cancel();
}

TEST_CASE("a join ends when no member is left, and needs no loop") {
  const task_group group;
  CHECK(group.join().state() == future_state::resolved);
  auto number = make_promise<int>();
  auto nothing = make_promise<void>();
  CHECK(group.add(number.future));
  CHECK(group.add(nothing.future));
  CHECK(group.add(resolved("done at birth")));
  const auto first = group.join();
  const auto second = group.join();
  CHECK(group.size() == 2);
  number.promise.resolve(7);
  CHECK_FALSE(first.done());
  nothing.promise.cancel();
  CHECK(first.state() == future_state::resolved);
  CHECK(second.state() == future_state::resolved);
  CHECK(number.future.get() == 7);
  CHECK(group.add(resolved()));
}

TEST_CASE("a member's value and function are gone before a join ends") {
  const loop own;
  const task_group group;
  xfuture<void> joined;
  int gone_in_time = 0;
  const auto note = [&] { gone_in_time += joined.done() ? 0 : 1; };
  static_cast<void>(group.spawn([&, held = on_destruction(note)] { return on_destruction(note); }));
  joined = group.join();
  joined.get();
  CHECK(gone_in_time == 2);
}

TEST_CASE("a member that has ended leaves nothing behind") {
  const loop own;
  const task_group group({.on_failure = on_failure::log});
  group.add(forever());
  run_queued();
  const allocation_counter allocations;
  for (int count = 0; count < 200; ++count) {
    group.add(spawn([] {}));
    group.spawn([] { return 1; }).get();
  }
  const auto kept = allocations.kept();
  CHECK(kept == 0);
  CHECK(group.size() == 1);
  group.cancel();
}

TEST_CASE("the first failure cancels the rest, and later ones are logged") {
  captured_log log;
  const task_group group;
  std::array members = {make_promise<void>(), make_promise<void>(), make_promise<void>(), make_promise<void>()};
  for (const auto& member : members) group.add(member.future);
  const auto joined = group.join();
  members[0].promise.fail(broken("first"));
  CHECK(members[1].promise.token().requested());
  members[1].promise.fail(broken("second"));
  members[2].promise.fail(error(error_kind::io, "read", "", error::cancelled()));
  CHECK_FALSE(joined.done());
  members[3].promise.close();
  CHECK(message_of(joined) == "first");
  CHECK(log.lines == strings{"a member of a task group failed: second"});
}

TEST_CASE("a collecting group keeps every error and cancels nobody") {
  const task_group group({.on_failure = on_failure::collect});
  auto survivor = make_promise<void>();
  group.add(survivor.future);
  group.add(failed<int>(broken("first")));
  group.add(make_promise<int>().future);
  group.add(failed<void>(broken("third")));
  CHECK_FALSE(survivor.promise.token().requested());
  survivor.promise.resolve();
  CHECK(message_of(group.join()) == "task group: 3 members failed, the first with: first");
  const auto errors = group.errors();
  REQUIRE(errors.size() == 3);
  CHECK(errors[1].kind() == error_kind::closed);
  CHECK(errors[2].message() == "third");
}

TEST_CASE("a group loses no failure: one that it does not keep, or that nobody reads, is logged") {
  captured_log log;
  const task_group logging({.on_failure = on_failure::log});
  logging.add(failed<int>(broken("not kept")));
  CHECK(logging.join().state() == future_state::resolved);
  CHECK(logging.errors().empty());
  task_group().add(failed<int>(broken("unread")));
  CHECK(log.lines == strings{"a member of a task group failed: not kept",
                             "a member of a task group failed and nobody read it: unread"});
}

TEST_CASE("spawn waits for a place, in order, and never calls its function inside a listener") {
  const loop own;
  const task_group group({.max_running = 1});
  auto gate = make_promise<void>();
  group.add(gate.future);
  strings ran;
  const auto note = [&] {
    ran.push_back(this_task::name());
    return resolved();
  };
  const auto first = group.spawn(note, {.name = "first"});
  task handle;
  const auto second = group.spawn(note, {.name = "second", .handle = &handle});
  group.close();
  run_queued();
  CHECK_FALSE(first.done());
  CHECK(group.size() == 3);
  CHECK(handle.state() == task_state::queued);
  gate.promise.resolve();
  CHECK(ran.empty());
  const listener started(first, [&] { ran.emplace_back("started"); });
  group.join().get();
  CHECK(second.state() == future_state::resolved);
  CHECK(ran == strings{"first", "started", "second"});
}

TEST_CASE("a function whose place is freed on another thread runs on the loop that spawned it") {
  const loop own;
  const task_group group({.max_running = 1});
  auto gate = make_promise<void>();
  group.add(gate.future);
  std::thread::id ran_on;
  const auto started = group.spawn([&] { ran_on = std::this_thread::get_id(); });
  const std::jthread other([&] { gate.promise.resolve(); });
  started.get();
  CHECK(ran_on == std::this_thread::get_id());
}

TEST_CASE("cancelling a spawn drops its function and leaves the group alone") {
  const loop own;
  const task_group group({.max_running = 1});
  const bool has_place = GENERATE(true, false);
  if (!has_place) group.add(sleep(0s));
  bool ran = false;
  bool dropped = false;
  const auto started = group.spawn([&, held = on_destruction([&] { dropped = true; })] { ran = true; });
  started.cancel();
  CHECK(started.done() == !has_place);
  CHECK(ending_of(started) == cancelled);
  CHECK(dropped);
  group.spawn([] {}).get();
  group.join().get();
  CHECK_FALSE(ran);
}

TEST_CASE("a closed group starts nothing, and cancels but still waits for what is added") {
  const loop own;
  const task_group group;
  auto early = make_promise<void>();
  auto late = make_promise<void>();
  group.add(early.future);
  group.close();
  CHECK(group.spawn([] { FAIL_CHECK("it ran"); }).state() == closed);
  CHECK_FALSE(group.add(late.future));
  CHECK(late.promise.token().requested());
  CHECK_FALSE(early.promise.token().requested());
  early.promise.resolve();
  const auto joined = group.join();
  CHECK_FALSE(joined.done());
  late.promise.cancel();
  CHECK(joined.state() == future_state::resolved);
}

TEST_CASE("cancelling a join reaches nested groups, drops queued functions, and still waits") {
  const loop own;
  const task_group outer;
  const task_group inner({.max_running = 1});
  auto clean_up = make_promise<void>();
  inner.add(slow_to_cancel(clean_up.future));
  const auto queued = inner.spawn([] { FAIL_CHECK("it ran"); });
  outer.add(inner.join());
  const auto joined = outer.join();
  joined.cancel();
  run_queued();
  CHECK(queued.state() == cancelled);
  CHECK(inner.spawn([] {}).state() == cancelled);
  CHECK_FALSE(joined.done());
  clean_up.promise.resolve();
  CHECK(ending_of(joined) == cancelled);
}

TEST_CASE("a long queue of functions whose loop has stopped is refused in constant stack") {
  const task_group group({.max_running = 1});
  auto gate = make_promise<void>();
  group.add(gate.future);
  xfuture<void> last;
  run([&] {
    for (int count = 0; count < 20000; ++count) last = group.spawn([] {});
  });
  gate.promise.resolve();
  CHECK(last.state() == closed);
  CHECK(group.join().state() == future_state::resolved);
}

TEST_CASE("misusing a group gives an error") {
  const task_group group;
  CHECK(thrown_kind([] { task_group({.max_running = 0}); }) == "argument");
  CHECK(thrown_kind([&] { group.add({}); }) == "argument");
  CHECK(error_kind_of(group.spawn([] {})) == "state");
  CHECK(error_kind_of(for_each(std::vector{1}, 1, [](int) {})) == "state");
  const loop own;
  CHECK(error_kind_of(group.spawn(std::function<void()>())) == "argument");
  CHECK(error_kind_of(with_group(std::function<void(task_group)>())) == "argument");
  CHECK(error_kind_of(with_group([](task_group&) { return xfuture<int>(); })) == "state");
  CHECK(error_kind_of(for_each(std::vector{1}, 0, [](int) {})) == "argument");
  CHECK(error_kind_of(for_each(std::vector{1}, 1, std::function<void(int)>())) == "argument");
}

TEST_CASE("with_group gives the body's value after the members, and their members, have ended") {
  const loop own;
  auto gate = make_promise<void>();
  std::optional<task_group> leaked;
  bool grandchild_ran = false;
  auto outcome = with_group([&, value = std::make_unique<int>(5)](task_group group) -> xfuture<int> {
    leaked = group;
    co_await group.spawn([&, group]() -> xfuture<void> {
      co_await gate.future;
      co_await group.spawn([&] { grandchild_ran = true; });
    });
    co_return *value;
  });
  run_queued();
  CHECK_FALSE(outcome.done());
  gate.promise.resolve();
  CHECK(outcome.get() == 5);
  CHECK(grandchild_ran);
  CHECK(leaked->spawn([] {}).state() == closed);
}

TEST_CASE("with_group cancels and waits for its members however the body ends") {
  const loop own;
  captured_log log;
  auto clean_up = make_promise<void>();
  const std::string ending = GENERATE("body throws", "member fails", "cancelled in the body", "cancelled after it");
  const auto outcome = with_group([&](task_group group) -> xfuture<int> {
    group.add(slow_to_cancel(clean_up.future));
    if (ending == "body throws") throw exception(broken(ending));
    if (ending == "member fails") co_await group.spawn([&] { throw exception(broken(ending)); });
    if (ending != "cancelled after it") co_await forever();
    co_return 1;
  });
  if (ending.starts_with("cancelled")) outcome.cancel();
  run_queued();
  CHECK_FALSE(outcome.done());
  clean_up.promise.resolve();
  if (ending.starts_with("cancelled")) {
    CHECK(ending_of(outcome) == cancelled);
  } else {
    CHECK(message_of(outcome) == ending);
  }
  CHECK(log.lines.empty());
}

TEST_CASE("a body may cancel and join its own group, and still give a value") {
  CHECK(run([] {
          return with_group([](task_group group) -> xfuture<int> {
            co_await group.spawn(forever);
            group.cancel();
            co_await group.join();
            co_await sleep(0s);
            co_return 3;
          });
        }) == 3);
}

TEST_CASE("a member that fails before the body first waits cancels the body") {
  const loop own;
  CHECK(message_of(with_group([](task_group& group) {
          group.add(failed<int>(broken()));
          return forever();
        })) == "broken");
}

TEST_CASE("for_each takes the elements in order and runs at most its limit at a time") {
  const loop own;
  std::vector<int> seen;
  int running = 0;
  int most = 0;
  auto gate = make_promise<void>();
  const auto all = for_each(std::views::iota(0, 300), 3, [&](const int& element) -> xfuture<void> {
    most = std::max(most, ++running);
    co_await gate.future;
    seen.push_back(element);
    --running;
  });
  run_queued();
  CHECK(running == 3);
  gate.promise.resolve();
  all.get();
  CHECK(most == 3);
  CHECK(std::ranges::equal(seen, std::views::iota(0, 300)));
}

TEST_CASE("for_each borrows an lvalue range, owns an rvalue, and keeps what a single pass reads") {
  const loop own;
  std::vector<int> numbers = {1, 2, 3};
  for_each(numbers, 2, [](int& number) { number *= 2; }).get();
  CHECK(numbers == std::vector{2, 4, 6});
  std::string text;
  const auto append = [&](const std::string& word) -> xfuture<void> {
    co_await sleep(0s);
    text += word;
  };
  const auto owned = for_each(strings{"a", "b"}, 5, append);
  owned.get();
  std::istringstream words("c d e");
  for_each(std::views::istream<std::string>(words), 5, append).get();
  for_each(strings{}, 1, append).get();
  CHECK(text == "abcde");
}

TEST_CASE("for_each stops at a failure or a request, and waits for what runs") {
  const loop own;
  auto clean_up = make_promise<void>();
  auto second = make_promise<void>();
  int started = 0;
  const auto all = for_each(std::vector{0, 1, 2, 3}, 2, [&](int element) {
    ++started;
    return element == 0 ? slow_to_cancel(clean_up.future) : observe(second.future);
  });
  run_queued();
  const bool fails = GENERATE(true, false);
  fails ? second.promise.fail(broken()) : all.cancel();
  run_queued();
  CHECK_FALSE(all.done());
  clean_up.promise.resolve();
  CHECK(error_kind_of(all) == (fails ? "io" : "cancelled"));
  CHECK(started == 2);
}

TEST_CASE("a stopping loop leaves the members of a shielded join alone") {
  loop own;
  xfuture<void> member;
  const auto task = own.spawn([&]() -> xfuture<void> {
    const task_group group;
    auto gate = make_promise<void>();
    member = [](xfuture<void> opened) -> xfuture<void> { co_await observe(opened); }(gate.future);
    group.add(member);
    static_cast<void>(co_await settle(forever()));
    gate.promise.resolve();
    co_await shield(group.join());
  });
  run_queued();
  own.stop();
  CHECK(member.state() == future_state::resolved);
}

TEST_CASE("adding, ending, cancelling and joining may race") {
  std::optional<task_group> group;
  promise_and_future<int> early;
  promise_and_future<int> late;
  xfuture<void> joined;
  race(
      [&] {
        group.emplace();
        early = make_promise<int>();
        late = make_promise<int>();
        group->add(early.future);
      },
      [&] {
        const bool was_asked = late.promise.token().requested();
        late.promise.cancel();
        return was_asked && joined.done() && group->size() == 0;
      },
      [&] { group->add(late.future); }, [&] { early.promise.resolve(1); }, [&] { group->cancel(); },
      [&] { joined = group->join(); });
}

TEST_CASE("several loops share one limit, while some of their spawns are cancelled") {
  const runtime loops(3);
  const task_group group({.max_running = 2});
  std::atomic<int> running = 0;
  std::atomic<int> ran = 0;
  std::atomic<bool> crowded = false;
  const auto member = [&]() -> xfuture<void> {
    if (++running > 2) crowded = true;
    co_await sleep(0s);
    --running;
    ++ran;
  };
  const auto feed = [&]() -> xfuture<int> {
    int started = 0;
    for (int count = 0; count < 300; ++count) {
      const auto spawned = group.spawn(member);
      if (count % 3 == 0) static_cast<void>(loops.spawn([spawned] { spawned.cancel(); }));
      const auto outcome = co_await settle(spawned);
      if (outcome) ++started;
    }
    co_return started;
  };
  int started = 0;
  for (const auto& feeder : {loops.spawn(feed), loops.spawn(feed), loops.spawn(feed)}) started += feeder.get();
  group.join().get();
  CHECK(started == ran);
  CHECK(started >= 600);
  CHECK_FALSE(crowded);
}

}  // namespace
}  // namespace xf::test
