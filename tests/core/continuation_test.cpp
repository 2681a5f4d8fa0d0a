#include <deque>
#include <functional>

#include "tests/core/helpers.hpp"
#include "tests/core/small_stack.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

using work_queue = std::deque<unique_function<void()>>;

struct event_queue {
  void execute(unique_function<void()> work) const { queued->push_back(std::move(work)); }
  work_queue* queued;
};
static_assert(executor<event_queue> && executor<loop_handle> && !executor<int>);

xfuture<int> ended_as(future_state ending) {
  auto [promise, future] = make_promise<int>();
  if (ending == future_state::resolved) promise.resolve(1);
  if (ending == future_state::failed) promise.fail(broken());
  if (ending == cancelled) promise.cancel();
  return future;
}

TEST_CASE("each continuation runs on its own endings, and the others pass through") {
  const auto ending = GENERATE(future_state::resolved, future_state::failed, cancelled, closed);
  const xfuture<int> source = ended_as(ending);
  bool cleaned = false;
  const xfuture<std::string> mapped = source.then([](int value) { return std::to_string(value); });
  const xfuture<int> recovered = source.on_error([](const error& why) { return why.message() == "broken" ? 2 : 0; });
  const xfuture<int> finished = source.finally([&] { cleaned = true; });

  CHECK(cleaned);
  CHECK(mapped.state() == ending);
  CHECK(finished.state() == ending);
  if (ending == future_state::resolved) {
    CHECK((mapped.get() == "1" && recovered.get() == 1 && finished.get() == 1));
  } else if (ending == future_state::failed) {
    CHECK((message_of(mapped) == "broken" && recovered.get() == 2 && message_of(finished) == "broken"));
  } else {
    CHECK(recovered.state() == ending);
  }
}

TEST_CASE("continuations run in order on the thread that ends the source, and may not block there") {
  const auto source = make_promise<void>();
  const auto never = make_promise<void>();
  std::vector<int> order;
  const auto where = source.future.then([&] {
    order.push_back(1);
    return std::this_thread::get_id();
  });
  const auto blocked = source.future.then([&] {
    order.push_back(2);
    never.future.get();
  });
  std::thread producer([&] { source.promise.resolve(); });
  const auto producer_id = producer.get_id();
  producer.join();
  CHECK(where.get() == producer_id);
  CHECK(order == std::vector{1, 2});
  CHECK(error_kind_of(blocked) == "state");
}

TEST_CASE("an lvalue lends its value, and an rvalue gives it") {
  auto source = resolved(std::make_unique<int>(7));
  CHECK(source.then([](const std::unique_ptr<int>& lent) { return *lent; }).get() == 7);
  auto moved = std::move(source)
                   .finally([] {})
                   .on_error([](const error&) { return std::unique_ptr<int>(); })
                   .then([](std::unique_ptr<int> given) { return given; });
  CHECK(*moved.get() == 7);

  const auto shared = resolved(std::string("kept"));
  CHECK(xfuture(shared).then([](std::string&& given) { return std::move(given); }).get() == "kept");
  CHECK(shared.get() == "kept");
}

TEST_CASE("a returned future is unwrapped, however it ends") {
  const auto ending = GENERATE(future_state::resolved, future_state::failed, cancelled, closed);
  const xfuture<int> mapped = resolved().then([&] { return ended_as(ending); });
  const xfuture<int> recovered = failed<int>(broken()).on_error([&](const error&) { return ended_as(ending); });
  CHECK(mapped.result().state() == ending);
  CHECK(recovered.result().state() == ending);
}

TEST_CASE("what a function throws fails the output as itself") {
  CHECK_THROWS_AS(resolved().then([] { throw std::range_error("thrown"); }).get(), std::range_error);
  CHECK_THROWS_AS(resolved(1).finally([] { throw std::range_error("thrown"); }).get(), std::range_error);
}

TEST_CASE("misusing a continuation gives an error that says how") {
  CHECK(message_of(resolved().then(std::function<void()>())) == "then: the callable is empty");
  CHECK(error_kind_of(xfuture<int>().finally([] {})) == "state");
  CHECK(message_of(resolved().then([] { return xfuture<int>(); })) == "then: the returned future is empty");
  const auto taken = resolved(std::make_unique<int>(1));
  static_cast<void>(xfuture(taken).get());
  CHECK(error_kind_of(taken.then([](const auto&) {})) == "state");
}

TEST_CASE("a failed finally replaces a value, and is logged if there is none") {
  const captured_log log;
  const auto fails = [] { return failed<void>(broken("clean-up")); };
  CHECK(message_of(resolved(1).finally(fails)) == "clean-up");
  CHECK(log.lines.empty());
  CHECK(message_of(failed<int>(broken()).finally(fails)) == "broken");
  CHECK(message_of(failed<int>(broken()).finally([] { throw std::runtime_error("thrown"); })) == "broken");
  REQUIRE(log.lines.size() == 2);
  CHECK(log.lines[0].ends_with("clean-up"));
  CHECK(log.lines[1].ends_with("thrown"));
}

TEST_CASE("cancelling the output reaches the source, and then the returned future") {
  const bool asked_early = GENERATE(true, false);
  const auto source = make_promise<int>();
  const auto inner = make_promise<int>();
  const xfuture<int> output = source.future.then([&](int) { return inner.future; });
  if (asked_early) output.cancel();
  CHECK(source.promise.token().requested() == asked_early);
  source.promise.resolve(1);
  output.cancel();
  CHECK(inner.promise.token().requested());
  CHECK_FALSE(output.done());
  inner.promise.cancel();
  CHECK(output.state() == cancelled);
}

TEST_CASE("a request does not reach the future that finally returns") {
  const auto source = make_promise<int>();
  const auto cleanup = make_promise<void>();
  const xfuture<int> output = source.future.finally([&] { return cleanup.future; });
  output.cancel();
  source.promise.cancel();
  CHECK_FALSE(cleanup.promise.token().requested());
  CHECK_FALSE(output.done());
  cleanup.promise.resolve();
  CHECK(output.state() == cancelled);
}

TEST_CASE("a request that races with the source always reaches the returned future") {
  promise_and_future<void> source;
  promise_and_future<void> inner;
  xfuture<void> output;
  race(
      [&] {
        source = make_promise<void>();
        inner = make_promise<void>();
        output = source.future.then([&] { return inner.future; });
      },
      [&] { return inner.promise.token().requested() && inner.promise.cancel() && output.state() == cancelled; },
      [&] { source.promise.resolve(); }, [&] { output.cancel(); });
}

TEST_CASE("a move-only coroutine lambda and its argument live until its future ends, and no longer") {
  const loop own;
  bool destroyed = false;
  const xfuture<std::string> output =
      resolved(std::string(40, 'x'))
          .then([suffix = std::make_unique<char>('!'),
                 guard = on_destruction([&] { destroyed = true; })](const std::string& text) -> xfuture<std::string> {
            co_await sleep(1ms);
            co_return text + *suffix;
          });
  bool destroyed_at_the_end = false;
  const listener ended(output, [&] { destroyed_at_the_end = destroyed; });
  CHECK_FALSE(destroyed);
  CHECK(output.get() == std::string(40, 'x') + "!");
  CHECK(destroyed_at_the_end);
}

TEST_CASE("an executor runs the function, and an ending that passes through does not wait for it") {
  work_queue queued;
  const xfuture<int> output = resolved(1).then([](int value) { return value + 1; }, event_queue{&queued});
  CHECK(ended_as(cancelled).then([](int) {}, event_queue{&queued}).state() == cancelled);
  CHECK_FALSE(output.done());
  REQUIRE(queued.size() == 1);
  queued.front()();
  CHECK(output.get() == 2);
  queued.front()();
  CHECK(output.get() == 2);
}

TEST_CASE("an executor that drops the work closes the output, and one that throws fails it") {
  work_queue queued;
  const auto output = resolved().then([] { FAIL("it ran"); }, event_queue{&queued});
  queued.clear();
  CHECK(output.state() == closed);

  struct full {
    static void execute(unique_function<void()> /*work*/) { throw exception(error_kind::again, "post", "no room"); }
  };
  CHECK(error_kind_of(resolved().then([] { FAIL("it ran"); }, full())) == "again");
}

TEST_CASE("an executor may run the work at once") {
  struct at_once {
    void execute(unique_function<void()> work) const {
      work();
      ++*calls;
    }
    std::shared_ptr<int> calls;
  };
  const auto source = make_promise<void>();
  const at_once where{std::make_shared<int>()};
  const auto output = source.future.then([] { return 1; }, where);
  source.promise.resolve();
  CHECK(output.get() == 1);
  CHECK(*where.calls == 1);
}

TEST_CASE("a loop is an executor until it stops") {
  runtime other(1);
  const loop_handle there = other.at(0);
  const auto on_that_loop = [&] { return this_loop() == there; };
  CHECK(resolved().then(on_that_loop, there).get());
  other.stop();
  CHECK(ending_of(resolved().then(on_that_loop, there)) == closed);

  const loop own;
  const auto later = resolved(1).finally([] {}, own);
  CHECK_FALSE(later.done());
  CHECK(later.get() == 1);
  CHECK(thrown_kind([&] { own.execute({}); }) == "argument");
}

TEST_CASE("each failed allocation of a continuation leaves its source untouched") {
  const auto root = make_promise<int>();
  xfuture<int> source = root.future;
  xfuture<int> output;
  const auto check = [&](bool met_failure) {
    CHECK(source.valid() == met_failure);
    CHECK_FALSE(root.promise.token().requested());
  };
  CHECK(fail_each_allocation([&] { output = std::move(source).then([](int value) { return value; }); }, check) == 2);

  work_queue queued;
  const auto starved = root.future.then([](int) {}, event_queue{&queued});
  {
    const failing_allocation none_left(0, failing_allocation::shortage::lasting);
    root.promise.resolve(1);
  }
  CHECK(output.get() == 1);
  CHECK(starved.done());
  CHECK((starved.result() || starved.result().error().kind() == error_kind::memory));
}

TEST_CASE("a chain of a million continuations completes, cancels and is destroyed on a small stack", "[.long]") {
  const auto ending = GENERATE(future_state::resolved, cancelled, closed);
  const auto add_one = [](int count) { return count + 1; };
  xfuture<int> last;
  on_small_stack([&] {
    auto root = make_promise<int>();
    last = root.future;
    for (int link = 0; link < million; ++link) last = std::move(last).then(add_one);
    // These wait for the future that their function returned.
    for (int link = 0; link < million / 10; ++link) last = resolved().then([&] { return std::move(last); });
    const token_callback obey(root.promise.token(), [&] { root.promise.cancel(); });
    if (ending == future_state::resolved) root.promise.resolve(0);
    if (ending == cancelled) last.cancel();
    root.promise = {};
  });
  CHECK(last.state() == ending);
  if (ending == future_state::resolved) CHECK(last.get() == million);
}

TEST_CASE("the first report of any copy of done wins") {
  std::vector<completion<std::string>> copies;
  const auto future = from_callback<std::string>([&](auto done) { copies.assign(2, done); });
  CHECK_FALSE(future.done());
  CHECK(copies[1].resolve("value"));
  CHECK_FALSE((copies[0].resolve("other") || copies[0].fail(broken()) || copies[1].cancel()));
  CHECK(future.get() == "value");
  CHECK(error_kind_of(from_callback<void>([](auto done) { done.fail(broken()); })) == "io");
  CHECK(error_kind_of(from_callback<void>(std::function<void(completion<void>)>())) == "argument");
}

TEST_CASE("dropping every copy of done unreported closes the future") {
  std::vector<completion<void>> copies;
  const auto future = from_callback<void>([&](auto done) { copies.assign(2, done); });
  copies.pop_back();
  CHECK_FALSE(future.done());
  copies.pop_back();
  CHECK(future.state() == closed);
}

TEST_CASE("the cancel hook runs once on a request, never after a report, and is gone before the end") {
  const bool asked = GENERATE(true, false);
  std::optional<completion<int>> kept;
  strings events;
  const auto future = from_callback<int>([&](auto done) {
    kept = done;
    return [&, guard = on_destruction([&] { events.emplace_back("gone"); })] { events.emplace_back("hook"); };
  });
  const listener ended(future, [&] { events.emplace_back("ended"); });
  if (asked) future.cancel();
  CHECK_FALSE(future.done());
  kept->cancel();
  future.cancel();
  CHECK(future.state() == cancelled);
  CHECK(events == (asked ? strings{"hook", "gone", "ended"} : strings{"gone", "ended"}));
}

TEST_CASE("a start that throws fails the future once its operation is over") {
  std::optional<completion<int>> kept;
  const auto future = from_callback<int>([&](auto done) {
    kept = done;
    throw exception(broken());
  });
  CHECK_FALSE(future.done());
  kept->resolve(1);
  CHECK(message_of(future) == "broken");
}

TEST_CASE("no allocation of from_callback can fail once the operation has started") {
  std::optional<completion<int>> kept;
  xfuture<int> future;
  const auto start = [&](auto done) {
    kept = done;
    return [large = std::array<char, 200>()] { static_cast<void>(large); };
  };
  const auto check = [&](bool met_failure) { CHECK(kept.has_value() != met_failure); };
  CHECK(fail_each_allocation([&] { future = from_callback<int>(start); }, check) == 3);
}

TEST_CASE("reports and a request on three threads end the future once") {
  std::optional<completion<int>> kept;
  xfuture<int> future;
  std::atomic<int> wins = 0;
  race(
      [&] {
        wins = 0;
        future = from_callback<int>([&](auto done) {
          kept = done;
          return [&, done] { wins += done.cancel() ? 1 : 0; };
        });
      },
      [&] { return wins == 1 && future.done(); }, [&] { wins += kept->resolve(1) ? 1 : 0; },
      [&] { wins += kept->resolve(2) ? 1 : 0; }, [&] { future.cancel(); });
}

}  // namespace
}  // namespace xf::test
