#include <latch>

#include "tests/core/helpers.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

template <class T>
struct operation {
  operation() = default;
  explicit operation(xpromise<T> borrowed) : out(this, std::move(borrowed)) {}

  bridge<T> out{this};
  std::shared_ptr<void> held;
};

TEST_CASE("a bridge ends its future as the operation reports, after the hook and the operation are gone") {
  const auto ending = GENERATE(future_state::resolved, future_state::failed, cancelled, closed);
  strings order;
  auto* running = new operation<int>;
  const xfuture<int> future = running->out.future();
  const auto note = [&](const char* what) {
    return on_destruction([&, what] { order.push_back(what + std::string(to_string(future.state()))); });
  };
  running->held = note("operation ");
  running->out.on_cancel([&, held = note("hook ")] { order.emplace_back("the hook ran"); });
  running->out.ready();
  const listener watcher(future, [&] { order.emplace_back("listener"); });
  CHECK_FALSE(running->out.future().valid());

  if (ending == future_state::resolved) running->out.resolve(4);
  if (ending == future_state::failed) running->out.fail(broken());
  if (ending == cancelled) running->out.cancel();
  if (ending == closed) running->out.close();
  CHECK(future.result().state() == ending);
  CHECK(order == strings{"hook pending", "operation pending", "listener"});
}

TEST_CASE("a report during set-up is held until ready, and a second report loses") {
  auto* running = new operation<int>;
  const xfuture<int> future = running->out.future();
  future.cancel();
  CHECK(running->out.cancel_requested());
  CHECK(running->out.resolve(1));
  CHECK_FALSE(running->out.resolve(2));
  CHECK_FALSE(running->out.fail(broken()));
  running->out.on_cancel([] { FAIL_CHECK("the hook ran after a report"); });
  CHECK_FALSE(future.done());
  running->out.ready();
  CHECK(future.get() == 1);
}

TEST_CASE("the hook runs once and not before ready, and a report from inside it is held until it returns") {
  auto* running = new operation<int>;
  const xfuture<int> future = running->out.future();
  strings seen;
  running->out.on_cancel([&] {
    running->out.cancel();
    seen.emplace_back(to_string(future.state()));
  });
  if (GENERATE(true, false)) future.cancel();
  CHECK(seen.empty());
  running->out.ready();
  future.cancel();
  CHECK(future.state() == cancelled);
  CHECK(seen == strings{"pending"});
}

TEST_CASE("a report does not wait for a hook on another thread, which then finishes the operation") {
  auto* running = new operation<int>;
  const xfuture<int> future = running->out.future();
  std::latch in_hook(1);
  std::latch reported(1);
  std::thread::id destroyed_on;
  running->held = on_destruction([&] { destroyed_on = std::this_thread::get_id(); });
  running->out.on_cancel([&] {
    in_hook.count_down();
    reported.wait();
  });
  running->out.ready();
  const std::jthread requester([&] { future.cancel(); });
  in_hook.wait();
  running->out.resolve(1);
  CHECK_FALSE(future.done());
  reported.count_down();
  CHECK(future.get() == 1);
  CHECK(destroyed_on == requester.get_id());
}

TEST_CASE("an abandoned set-up stops the operation, disposes of its result, and only then fails") {
  auto* running = new operation<std::shared_ptr<int>>;
  const auto future = running->out.future();
  const auto value = std::make_shared<int>();
  int stops = 0;
  running->out.on_cancel([&] { ++stops; });
  const bool reports_first = GENERATE(true, false);
  if (reports_first) running->out.resolve(value);
  running->out.abandon(broken());
  future.cancel();
  CHECK(future.done() == reports_first);
  if (!reports_first) running->out.resolve(value);
  CHECK(stops == (reports_first ? 0 : 1));
  CHECK(message_of(future) == "broken");
  CHECK(value.use_count() == 1);
}

TEST_CASE("a borrowed promise stays its owner's") {
  const auto ends = make_promise<int>();
  SECTION("the bridge may write it") {
    auto* running = new operation<int>(ends.promise);
    running->out.ready();
    running->out.resolve(1);
    CHECK(ends.future.get() == 1);
  }
  SECTION("an operation that never started leaves it pending") {
    delete new operation<int>(ends.promise);
    CHECK(ends.promise.resolve(2));
  }
  SECTION("its owner may win, which stops the operation") {
    auto* running = new operation<int>(ends.promise);
    bool gone = false;
    running->held = on_destruction([&] { gone = true; });
    running->out.on_cancel([&] { running->out.resolve(3); });
    running->out.ready();
    ends.promise.cancel();
    CHECK(gone);
    CHECK(ends.future.state() == cancelled);
  }
}

TEST_CASE("misusing a bridge gives an error, and what a hook or a value throws is not lost") {
  struct refuses {
    explicit refuses(int /*unused*/) { throw exception(broken("no value")); }
  };
  captured_log log;
  CHECK(thrown_kind([] { operation<int>{xpromise<int>()}; }) == "argument");
  const auto never_started = operation<int>().out.future();
  CHECK(never_started.state() == closed);
  auto* running = new operation<refuses>;
  const auto future = running->out.future();
  CHECK(thrown_kind([&] { running->out.on_cancel({}); }) == "argument");
  running->out.on_cancel([] { throw exception(broken()); });
  running->out.ready();
  CHECK(thrown_kind([&] { running->out.ready(); }) == "state");
  CHECK(thrown_kind([&] { running->out.abandon(broken()); }) == "state");
  CHECK(thrown_kind([&] { running->out.on_cancel([] {}); }) == "state");
  future.cancel();
  running->out.resolve(1);
  CHECK(message_of(future) == "no value");
  CHECK(log.lines == strings{"a cancel hook threw: broken"});
}

TEST_CASE("the barrier holds when set-up, the report and a request race") {
  const bool abandons = GENERATE(false, true);
  operation<int>* running = nullptr;
  xfuture<int> future;
  // Not atomic, so that ThreadSanitizer checks that the barrier also orders them.
  int hook_runs = 0;
  int destructions = 0;
  bool sound = false;
  race(
      [&] {
        hook_runs = destructions = 0;
        running = new operation<int>;
        running->held = on_destruction([&] { destructions += future.done() ? 100 : 1; });
        future = running->out.future();
      },
      [&] { return sound; },
      [&] {
        running->out.on_cancel([&] { hook_runs += destructions == 0 ? 1 : 100; });
        abandons ? running->out.abandon(broken()) : running->out.ready();
      },
      [&] { running->out.resolve(1); },
      [&] {
        future.cancel();
        sound = error_kind_of(future) == (abandons ? "io" : "none") && destructions == 1 && hook_runs <= 1;
      });
}

TEST_CASE("whichever allocation of a bridge's set-up fails, nothing stays behind") {
  xfuture<int> future;
  operation<int>* started = nullptr;
  const auto alive = std::make_shared<int>();
  const auto failures = fail_each_allocation(
      [&] {
        started = new operation<int>;
        started->held = alive;
        future = started->out.future();
        try {
          started->out.on_cancel([alive, too_large_to_fit = std::array<int, 16>()] { *alive = too_large_to_fit[0]; });
          started->out.ready();
        } catch (const std::bad_alloc&) {
          started->out.abandon(error::out_of_memory());
        }
      },
      [&](bool lacked) {
        if (started == nullptr) return;
        CHECK_FALSE(future.done());
        std::exchange(started, nullptr)->out.resolve(1);
        CHECK(error_kind_of(future) == (lacked ? "memory" : "none"));
        CHECK(alive.use_count() == 1);
      });
  CHECK(failures == 3);
}

TEST_CASE("a shield passes no request on, and ends as its source does") {
  const auto source = make_promise<std::unique_ptr<int>>();
  const auto shielded = shield(source.future);
  shielded.cancel();
  CHECK_FALSE(source.promise.token().requested());
  CHECK_FALSE(shielded.done());
  source.promise.resolve(std::make_unique<int>(2));
  CHECK(*shielded.get() == 2);
}

TEST_CASE("an observer ends as its source does, or at once on a request, which it keeps to itself") {
  const auto source = make_promise<std::string>();
  const auto leaving = observe(source.future);
  const auto staying = observe(source.future);
  leaving.cancel();
  CHECK(leaving.state() == cancelled);
  CHECK_FALSE(source.promise.token().requested());
  SECTION("resolved") {
    source.promise.resolve("shared");
    CHECK(staying.get() == "shared");
    CHECK(source.future.get() == "shared");
  }
  SECTION("failed") {
    source.promise.fail(broken());
    CHECK(message_of(staying) == "broken");
  }
  SECTION("closed") {
    source.promise.close();
    CHECK(staying.state() == closed);
  }
}

TEST_CASE("an observer may be cancelled while its source ends") {
  promise_and_future<int> source;
  xfuture<int> observer;
  race(
      [&] {
        source = make_promise<int>();
        observer = observe(source.future);
      },
      [&] { return source.future.get() == 1 && (observer.state() == cancelled || observer.get() == 1); },
      [&] { source.promise.resolve(1); }, [&] { observer.cancel(); });
}

}  // namespace
}  // namespace xf::test
