#include <functional>
#include <span>

#include "tests/core/helpers.hpp"
#include "tests/core/small_stack.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

struct source : promise_and_future<int> {
  source() : promise_and_future(make_promise<int>()) {}
  bool requested() const { return promise.token().requested(); }
};

xfuture<int> abandoned() { return source().future; }

bool same(const any_future& one, const any_future& other) {
  return detail::access::state_of(one) == detail::access::state_of(other);
}

TEST_CASE("any picks the first source to end, in any state, and leaves the others alone") {
  const auto ending = GENERATE(future_state::resolved, future_state::failed, cancelled, closed);
  const source slow;
  const auto fast = make_promise<std::string>();
  const xfuture<pick> picked = any(slow.future, fast.future);
  CHECK_FALSE(picked.done());
  if (ending == future_state::resolved) fast.promise.resolve("fast");
  if (ending == future_state::failed) fast.promise.fail(broken());
  ending == cancelled ? fast.promise.cancel() : fast.promise.close();

  CHECK(picked.get().index == 1);
  CHECK(same(picked.get().source, fast.future));
  CHECK(picked.get().source.state() == ending);
  CHECK_FALSE(slow.requested());
  slow.promise.resolve(1);
  CHECK(picked.get().index == 1);
  static_cast<void>(fast.future.result());
}

TEST_CASE("of sources that have already ended, the leftmost is picked") {
  const source waiting;
  CHECK(any(waiting.future, resolved(1), resolved()).get().index == 1);
  CHECK(xf::race(resolved(), waiting.future, resolved()).get().index == 0);
  CHECK(waiting.requested());
}

TEST_CASE("race asks the losers to cancel before it resolves, and their producers decide") {
  const source winner;
  const source loser;
  const xfuture<pick> picked = xf::race(loser.future, winner.future, winner.future);
  bool asked_before = false;
  const listener ended(picked, [&] { asked_before = loser.requested(); });
  winner.promise.resolve(1);
  CHECK(picked.get().index == 1);
  CHECK(asked_before);
  CHECK_FALSE(winner.requested());
  CHECK(loser.future.state() == pending);
  loser.promise.resolve(2);
  CHECK(loser.future.get() == 2);
}

TEST_CASE("all lists every slot in order once each has ended, and does not fail") {
  const source twice;
  const auto failing = make_promise<void>();
  const auto listed = all(twice.future, failing.future, twice.future);
  failing.promise.fail(broken());
  CHECK_FALSE(listed.done());
  CHECK_FALSE(twice.requested());
  twice.promise.resolve(1);
  REQUIRE(listed.get().size() == 3);
  CHECK(same(listed.get()[0], twice.future));
  CHECK(same(listed.get()[2], twice.future));
  CHECK(error_kind_of(future_cast<void>(listed.get()[1])) == "io");
}

TEST_CASE("with no sources, all and gather resolve and the others fail") {
  const std::vector<xfuture<int>> none;
  CHECK(all().get().empty());
  CHECK(all(none).get().empty());
  CHECK(gather().state() == future_state::resolved);
  CHECK(gather(none).get().empty());
  CHECK(error_kind_of(any()) == "argument");
  CHECK(error_kind_of(xf::race(none)) == "argument");
  CHECK(message_of(first(none)) == "first: there is no source to wait for");
}

TEST_CASE("a pick and a list keep their sources alive and their values unread") {
  int destroyed = 0;
  const auto make = [&] { return resolved(on_destruction([&] { ++destroyed; })); };
  {
    const pick picked = any(make()).get();
    const std::vector<any_future> listed = all(make(), make()).get();
    CHECK(destroyed == 0);
    CHECK(future_cast<std::unique_ptr<last_call>>(picked.source).get() != nullptr);
    CHECK(destroyed == 1);
    CHECK(thrown_kind([&] { static_cast<void>(future_cast<int>(listed[0])); }) == "argument");
  }
  CHECK(destroyed == 3);
}

TEST_CASE("a finished any leaves nothing behind on a source that lives on") {
  const source lasting;
  const allocation_counter allocations;
  for (int round = 0; round < 10; ++round) any(lasting.future, resolved()).wait();
  const auto kept = allocations.kept();
  CHECK(kept == 0);
}

TEST_CASE("a range of erased futures is moved from only if it is an rvalue container") {
  const source waiting;
  std::vector<any_future> erased = {waiting.future, resolved("text")};
  CHECK(any(erased).get().index == 1);
  CHECK(any(std::span(erased)).get().index == 1);
  CHECK(erased[1].valid());

  std::vector<xfuture<strings>> typed;
  typed.push_back(resolved(strings{"moved"}));
  const std::string* address = typed[0].get().data();
  CHECK(gather(typed).get()[0].data() != address);
  const auto moved = gather(std::move(typed));
  CHECK(moved.get()[0].data() == address);
}

TEST_CASE("too many sources fail with range before any is read") {
  struct too_many {
    std::size_t size() const { return max_sources + 1; }
    const xfuture<int>* begin() const { throw std::logic_error("read"); }
    const xfuture<int>* end() const { throw std::logic_error("read"); }
  };
  CHECK(message_of(any(too_many())) == "any: there are more than 1048576 sources");
  CHECK(error_kind_of(xf::race(too_many())) == "range");
  CHECK(error_kind_of(all(too_many())) == "range");
  CHECK(error_kind_of(gather(too_many())) == "range");
  CHECK(error_kind_of(first(too_many())) == "range");
}

TEST_CASE("an empty future or callable is an argument error") {
  const source other;
  CHECK(error_kind_of(xf::race(other.future, any_future(), resolved())) == "argument");
  CHECK_FALSE(other.requested());
  CHECK(error_kind_of(first(resolved(1), std::function<int()>())) == "argument");

  const auto gathered = gather(other.future, xfuture<int>());
  CHECK(other.requested());
  CHECK_FALSE(gathered.done());
  other.promise.cancel();
  CHECK(error_kind_of(gathered) == "argument");
}

TEST_CASE("each failed allocation leaves the sources untouched") {
  using inputs = std::vector<xfuture<int>>;
  int calls = 0;
  const std::vector<std::function<any_future(inputs&)>> forms = {
      [](inputs& in) { return any(std::move(in[0]), std::move(in[1])); },
      [](inputs& in) { return xf::race(std::move(in)); },
      [](inputs& in) { return all(std::move(in)); },
      [](inputs& in) { return gather(std::move(in)); },
      [](inputs& in) { return first(std::move(in)); },
      [&](inputs& in) {
        return gather(std::move(in[0]), [&] {
          ++calls;
          return std::move(in[1]);
        });
      }};
  for (const auto& form : forms) {
    const std::array<source, 2> sources;
    inputs given = {sources[0].future, sources[1].future};
    any_future combined;
    const auto check = [&](bool met_failure) {
      CHECK(combined.valid() != met_failure);
      CHECK((given[0].valid() && given[1].valid()) == met_failure);
      CHECK_FALSE((sources[0].requested() || sources[1].requested()));
      CHECK((!met_failure || calls == 0));
    };
    CHECK(fail_each_allocation([&] { combined = form(given); }, check) >= 3);

    const allocation_counter ending;
    for (const source& each : sources) each.promise.resolve(1);
    const auto made = ending.made();
    CHECK(made == 0);
    CHECK(combined.state() == future_state::resolved);
  }
}

TEST_CASE("cancelling any, race or all ends it at once, and only asks the sources") {
  const int form = GENERATE(0, 1, 2);
  const source stubborn;
  const source obedient;
  const token_callback obey(obedient.promise.token(), [&] { obedient.promise.cancel(); });
  const std::array<any_future, 2> sources = {obedient.future, stubborn.future};
  const allocation_counter allocations;
  any_future combined;
  if (form == 0) combined = any(sources);
  if (form == 1) combined = xf::race(sources);
  if (form == 2) combined = all(sources);
  combined.cancel();
  const future_state ending = std::exchange(combined, {}).state();
  const auto kept = allocations.kept();
  CHECK(kept == 0);
  CHECK(ending == cancelled);
  CHECK(stubborn.requested());
  CHECK(stubborn.future.state() == pending);
  CHECK(obedient.future.state() == cancelled);
}

TEST_CASE("gather gives the values in the order of its sources") {
  const source late;
  auto mixed = gather(late.future, resolved(std::make_unique<int>(2)), resolved(), [] { return std::string("four"); });
  late.promise.resolve(1);
  auto [one, two, three, four] = std::move(mixed).get();
  static_assert(std::is_same_v<decltype(three), no_value>);
  CHECK((one == 1 && *two == 2 && four == "four"));

  CHECK(gather(std::array{resolved(1), late.future, resolved(3)}).get() == std::vector{1, 1, 3});
  const xfuture<void> only_voids = gather(resolved(), [] {});
  const xfuture<void> range_of_voids = gather(std::vector{only_voids, resolved()});
  CHECK(range_of_voids.state() == future_state::resolved);
}

TEST_CASE("gather stops at the first failure, and waits for the rest") {
  const captured_log log;
  {
    const std::array<source, 3> sources;
    const auto gathered = gather(sources[0].future, sources[1].future, sources[2].future);
    sources[1].promise.fail(broken("the first"));
    CHECK((sources[0].requested() && sources[2].requested()));
    sources[0].promise.fail(broken("the second"));
    CHECK_FALSE(gathered.done());
    sources[2].promise.resolve(3);
    CHECK(message_of(gathered) == "the first");
  }
  CHECK(log.lines == strings{"a future failed and nobody read it: the second"});
}

TEST_CASE("gather ends as a source did that was cancelled or closed") {
  CHECK(gather(resolved(1), abandoned()).state() == closed);
  const source stopped;
  stopped.promise.cancel();
  CHECK(gather(resolved(1), stopped.future).state() == cancelled);
}

TEST_CASE("gather fails if a value cannot be read") {
  const auto once = resolved(std::make_unique<int>(1));
  CHECK(error_kind_of(gather(once, once)) == "state");
}

TEST_CASE("a cancelled gather or first waits for its sources, and keeps values that still arrive") {
  const bool resolves = GENERATE(true, false);
  const std::array<source, 2> sources;
  const auto gathered = gather(sources[0].future, resolved(2));
  const auto fastest = first(sources[1].future, failed<int>(broken()));
  gathered.cancel();
  fastest.cancel();
  CHECK_FALSE((gathered.done() || fastest.done()));
  for (const source& each : sources) {
    CHECK(each.requested());
    resolves ? each.promise.resolve(1) : each.promise.cancel();
  }
  CHECK(gathered.state() == (resolves ? future_state::resolved : cancelled));
  CHECK(fastest.state() == gathered.state());
}

TEST_CASE("first skips failures, waits for the losers and discards their values") {
  const captured_log log;
  {
    using value = std::unique_ptr<last_call>;
    auto winner = make_promise<value>();
    auto loser = make_promise<value>();
    bool discarded = false;
    const auto fastest = first(failed<value>(broken()), std::move(loser.future), std::move(winner.future));
    CHECK_FALSE(loser.promise.token().requested());
    winner.promise.resolve(on_destruction([] {}));
    CHECK(loser.promise.token().requested());
    CHECK_FALSE(fastest.done());
    std::exchange(loser.promise, {}).resolve(on_destruction([&] { discarded = true; }));
    CHECK(fastest.get() != nullptr);
    CHECK(discarded);
  }
  CHECK(log.lines.empty());
}

TEST_CASE("first fails only when every source has") {
  const source last;
  const auto fastest = first(abandoned(), failed<int>(broken("one")), last.future);
  CHECK_FALSE(fastest.done());
  last.promise.fail(error(error_kind::timeout, "", "two"));
  CHECK(message_of(fastest) == "first: no source gave a value: one");
  CHECK(error_kind_of(fastest) == "io");
  CHECK(first(abandoned(), abandoned()).state() == closed);
}

TEST_CASE("callables are called in order, and only until the outcome is known") {
  strings called;
  const auto step = [&](const char* name, bool works) {
    return [&called, name, works] {
      called.emplace_back(name);
      if (!works) throw std::runtime_error(name);
      return 1;
    };
  };
  CHECK(first(step("a", false), step("b", true), step("c", true)).get() == 1);
  CHECK_THROWS_AS(gather(std::vector{step("d", true), step("e", false), step("f", true)}).get(), std::runtime_error);
  CHECK(called == strings{"a", "b", "d", "e"});
}

TEST_CASE("move-only coroutine lambdas live until the combinator ends, and no longer") {
  const loop own;
  int destroyed = 0;
  const auto make = [&](int value) {
    return [held = std::make_unique<int>(value), guard = on_destruction([&] { ++destroyed; })]() -> xfuture<int> {
      co_await sleep(1ms);
      co_return *held;
    };
  };
  std::vector<decltype(make(0))> several;
  several.push_back(make(3));
  several.push_back(make(4));
  const auto gathered = gather(make(1), first(make(2)), gather(std::move(several)));
  int destroyed_at_the_end = 0;
  const listener ended(gathered, [&] { destroyed_at_the_end = destroyed; });
  CHECK(destroyed == 0);
  CHECK(gathered.get() == std::tuple(1, 2, std::vector{3, 4}));
  CHECK(destroyed_at_the_end == 4);
}

TEST_CASE("a stopping loop cancels the sources of a combinator through it, so a shield around it holds") {
  loop own;
  int naps_finished = 0;
  const auto nap = [&]() -> xfuture<void> {
    co_await sleep(2ms);
    ++naps_finished;
  };
  const auto outer = [&]() -> xfuture<void> {
    co_await shield(gather(nap(), first(nap()), all(nap()), any(nap()), xf::race(nap()), nap().then([] {})));
  };
  const xfuture<void> task = outer();
  own.stop();
  CHECK(naps_finished == 6);
}

TEST_CASE("a chain of a million combinators completes, cancels and is destroyed on a small stack", "[.long]") {
  const std::string action = GENERATE("resolve", "cancel", "drop");
  bool reached_root = false;
  future_state ending = pending;
  on_small_stack([&] {
    source root;
    xfuture<void> structured = root.future.then([](int) {});
    for (int link = 0; link < million / 4; ++link) structured = gather(first(std::move(structured)));
    any_future last = std::move(structured);
    for (int link = 0; link <= million / 6; ++link) last = any(xf::race(all(std::move(last))));
    if (action == "resolve") root.promise.resolve(1);
    if (action == "cancel") last.cancel();
    reached_root = root.requested();
    root.promise = {};
    ending = last.state();
  });
  CHECK(reached_root == (action == "cancel"));
  CHECK(ending == (action == "cancel" ? cancelled : future_state::resolved));
}

}  // namespace
}  // namespace xf::test
