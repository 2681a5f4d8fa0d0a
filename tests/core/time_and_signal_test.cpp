#include <csignal>
#include <map>
#include <random>

#include "core/internal/timers.hpp"
#include "tests/core/helpers.hpp"

namespace xf::test {
namespace {

TEMPLATE_TEST_CASE("a sleep never ends early, and sleeps end in the order of their deadlines", "", loop, test_loop) {
  const TestType own;
  const auto start = clock::now();
  strings order;
  const auto last = sleep_until(start + 3ms);
  const listener third(last, [&] { order.emplace_back("last"); });
  const listener first(sleep_until(start + 1ms), [&] { order.emplace_back("first"); });
  const listener second(sleep_until(start + 1ms), [&] { order.emplace_back("tied"); });
  last.get();
  CHECK(clock::now() >= start + 3ms);
  CHECK(order == strings{"first", "tied", "last"});
}

TEST_CASE("a sleep can be cancelled from any thread, and is closed by a stop") {
  loop own;
  const auto asleep = sleep(clock::duration::max());
  const auto left = forever();
  const std::jthread other([&] { asleep.cancel(); });
  CHECK(ending_of(asleep) == cancelled);
  sleep(-1h).get();
  own.stop();
  CHECK(left.state() == closed);
  CHECK(error_kind_of(sleep(1s)) == "state");
}

TEST_CASE("a timeout that does not pass ends as its source does") {
  const test_loop own;
  CHECK(*timeout(spawn([] { return std::make_unique<int>(1); }), 1h).get() == 1);
  CHECK(message_of(timeout(spawn([] { throw exception(broken()); }), 1h)) == "broken");
  const auto guarded = timeout(forever(), 1h);
  guarded.cancel();
  CHECK(ending_of(guarded) == cancelled);
}

TEST_CASE("at its deadline a timeout cancels its source and waits for it") {
  const test_loop own;
  auto source = make_promise<int>();
  const auto guarded = timeout(source.future, 1h);
  CHECK(guarded.wait_for(1h - 1ns) == wait_status::timeout);
  CHECK_FALSE(source.promise.token().requested());
  CHECK(guarded.wait_for(1ns) == wait_status::timeout);
  CHECK(source.promise.token().requested());
  CHECK_FALSE(guarded.done());
  SECTION("which gives up") {
    source.promise.cancel();
    CHECK(error_kind_of(guarded) == "timeout");
  }
  SECTION("which still resolves") {
    source.promise.resolve(4);
    CHECK(guarded.get() == 4);
  }
  SECTION("which fails for a reason of its own") {
    source.promise.fail(broken());
    CHECK(message_of(guarded) == "broken");
  }
}

TEST_CASE("a timeout comes before a longer sleep, however late the loop is") {
  const loop own;
  const auto start = clock::now();
  const auto slow = [&]() -> xfuture<void> { co_await sleep_until(start + 2ms); };
  const auto guarded = timeout(slow(), start + 1ms);
  std::this_thread::sleep_for(2ms);
  CHECK(error_kind_of(guarded) == "timeout");
}

TEST_CASE("a timeout around observe is a hard deadline") {
  const test_loop own;
  auto shared = make_promise<int>();
  CHECK(error_kind_of(timeout(observe(shared.future), 1h)) == "timeout");
  CHECK(own.elapsed() == 1h);
  CHECK_FALSE(shared.promise.token().requested());
}

TEST_CASE("the awaitable wait describes the waiter alone") {
  const test_loop own;
  auto awaited = make_promise<int>();
  const token_source stop;
  const auto stopped = wait(awaited.future, clock::never, stop.token());
  const auto left = wait(awaited.future);
  const auto patient = wait(awaited.future, clock::after(1h));
  CHECK(wait(awaited.future, clock::after(1min)).get() == wait_status::timeout);
  CHECK(own.elapsed() == 1min);
  left.cancel();
  CHECK(left.get() == wait_status::cancelled);
  stop.cancel();
  CHECK_FALSE(awaited.promise.token().requested());
  awaited.promise.close();
  CHECK(stopped.get() == wait_status::cancelled);
  CHECK(patient.get() == wait_status::ok);
  CHECK(error_kind_of(wait(any_future())) == "state");
}

TEST_CASE("whichever came first of the completion and the token decides an awaitable wait") {
  const bool token_first = GENERATE(true, false);
  const bool at_once = GENERATE(true, false);
  const loop own;
  const auto ends = make_promise<void>();
  const token_source stop;
  const auto both = [&] {
    if (token_first) stop.cancel();
    ends.promise.resolve();
    stop.cancel();
  };
  // These are ahead of the waiter, so both events have happened by the time it hears of the first.
  const token_callback then_complete(stop.token(), [&] { at_once ? both() : void(); });
  const listener then_stop(ends.future, [&] { at_once ? both() : void(); });
  const auto status = wait(ends.future, clock::never, stop.token());
  both();
  CHECK(status.get() == (token_first ? wait_status::cancelled : wait_status::ok));
}

struct heap_timer final : detail::timer {
  void on_time() noexcept override { function(); }
  unique_function<void()> function;
};

TEST_CASE("the timer heap fires as a sorted list would") {
  std::mt19937 random(GENERATE(1U, 2U, 3U));
  detail::timer_heap heap;
  std::array<heap_timer, 64> timers;
  std::multimap<clock::time_point, std::size_t> model;
  std::vector<std::size_t> fired;
  std::vector<std::size_t> expected;
  for (std::size_t index = 0; index < timers.size(); ++index) {
    timers[index].function = [&fired, index] { fired.push_back(index); };
  }
  clock::time_point now;
  for (int step = 0; step < 3000; ++step) {
    const std::size_t index = random() % timers.size();
    timers[index].disarm();
    std::erase_if(model, [&](const auto& entry) { return entry.second == index; });
    if (random() % 4 != 0) heap.add(timers[index], model.emplace(now + 1ns * (random() % 50), index)->first);
    if (random() % 8 == 0) {
      heap.fire_due(now += 1ns * (random() % 10));
      for (; !model.empty() && model.begin()->first <= now; model.erase(model.begin())) {
        expected.push_back(model.begin()->second);
      }
    }
    REQUIRE((heap.next_deadline() == (model.empty() ? clock::never : model.begin()->first)));
  }
  CHECK(fired == expected);
  CHECK(fired.size() > 500);
}

TEST_CASE("a timer that arms itself again waits for the next round") {
  detail::timer_heap heap;
  heap_timer timer;
  int fired = 0;
  timer.function = [&] {
    ++fired;
    heap.add(timer, {});
  };
  heap.add(timer, {});
  heap.fire_due({});
  CHECK(fired == 1);
}

struct wheel_timer : detail::coarse_timer {
  wheel_timer() : coarse_timer([](coarse_timer& self) noexcept { ++static_cast<wheel_timer&>(self).fired; }) {}
  std::optional<clock::time_point> due;
  int fired = 0;
};

TEST_CASE("the timer wheel fires once, never early and at most a tick late") {
  constexpr auto tick = 17ms;
  std::mt19937 random(GENERATE(1U, 2U, 3U));
  const auto some_time = [&] {
    return clock::duration(1ms * (random() % (std::array{40, 2000, 60000}[random() % 3])));
  };
  clock::time_point now(100h);
  detail::timer_wheel wheel(now);
  std::array<wheel_timer, 32> timers;
  int fired = 0;
  int faults = 0;
  for (int step = 0; step < 5000; ++step) {
    wheel_timer& chosen = timers[random() % timers.size()];
    if (random() % 5 == 0) {
      chosen.disarm();
      chosen.due.reset();
    } else {
      wheel.arm(chosen, chosen.due.emplace(now + some_time()));
    }
    now = random() % 10 == 0 ? now + some_time() : std::clamp(wheel.next_deadline(), now, now + 1s);
    wheel.fire_due(now);
    for (wheel_timer& timer : timers) {
      if (const int times = std::exchange(timer.fired, 0)) {
        ++fired;
        if (times != 1 || std::exchange(timer.due, {}).value_or(clock::never) > now) ++faults;
      } else if (timer.due && (*timer.due + tick <= now || *timer.due + tick < wheel.next_deadline())) {
        ++faults;
      }
    }
  }
  CHECK(faults == 0);
  CHECK(fired > 500);
}

TEST_CASE("a coarse timer with no deadline never wakes the wheel, and can still be brought forward") {
  const clock::time_point now(100h);
  detail::timer_wheel wheel(now);
  wheel_timer timer;
  wheel.arm(timer, now + 1s);
  wheel.arm(timer, clock::never);
  wheel.fire_due(now + 1h);
  CHECK(timer.armed());
  CHECK(wheel.next_deadline() == clock::never);
  wheel.arm(timer, now + 2h);
  wheel.fire_due(now + 3h);
  CHECK(timer.fired == 1);
}

std::atomic<int> earlier_handler_calls = 0;

// Stands in for the program's own handler, so that a signal that is not caught does not end the test.
struct earlier_handler {
  earlier_handler() { earlier_handler_calls = 0; }
  earlier_handler(const earlier_handler&) = delete;
  earlier_handler& operator=(const earlier_handler&) = delete;
  ~earlier_handler() { std::signal(SIGUSR1, replaced); }

  void (*replaced)(int) = std::signal(SIGUSR1, [](int /*number*/) { ++earlier_handler_calls; });
};

TEST_CASE("signals that arrive between waits are remembered in order, and waits are served in order") {
  const loop own;
  const signal_set signals({SIGUSR1, SIGUSR2, SIGUSR1});
  for (const int number : {SIGUSR2, SIGUSR1, SIGUSR1}) std::raise(number);
  for (const int number : {SIGUSR2, SIGUSR1, SIGUSR1}) CHECK(signals.next().get() == number);
  const auto first = signals.next();
  const auto second = signals.next();
  run_queued();
  CHECK_FALSE(first.done());
  std::raise(SIGUSR1);
  CHECK(first.get() == SIGUSR1);
  const std::jthread other([] { std::raise(SIGUSR2); });
  CHECK(second.get() == SIGUSR2);
}

TEST_CASE("a flood of one signal does not crowd out another") {
  const loop own;
  const signal_set signals({SIGUSR1, SIGUSR2});
  for (int count = 0; count < 1000; ++count) std::raise(SIGUSR1);
  std::raise(SIGUSR2);
  int remembered = 0;
  while (signals.next().get() == SIGUSR1) ++remembered;
  CHECK(remembered == 32);
}

TEST_CASE("a cancelled wait loses no signal") {
  const loop own;
  const signal_set signals({SIGUSR1});
  const auto waiting = signals.next();
  waiting.cancel();
  if (GENERATE(true, false)) CHECK(ending_of(waiting) == cancelled);
  std::raise(SIGUSR1);
  CHECK((ending_of(waiting) == cancelled ? signals.next() : waiting).get() == SIGUSR1);
}

TEST_CASE("every set on every loop gets a signal, and the last to go restores the earlier handler") {
  const earlier_handler earlier;
  runtime loops(2);
  const auto make = [] { return signal_set({SIGUSR1}); };
  std::vector sets = {loops.spawn(make).get(), loops.spawn(make).get(), loops.spawn(make).get()};
  for (; !sets.empty(); sets.pop_back()) {
    std::raise(SIGUSR1);
    for (const signal_set& each : sets) CHECK(each.next().get() == SIGUSR1);
  }
  loops.stop();
  CHECK(earlier_handler_calls == 0);
  std::raise(SIGUSR1);
  CHECK(earlier_handler_calls == 1);
}

TEST_CASE("signal() catches only until its future ends") {
  const earlier_handler earlier;
  const loop own;
  const auto caught = signal(SIGUSR1);
  std::raise(SIGUSR1);
  CHECK(caught.get() == SIGUSR1);
  const auto given_up = signal(SIGUSR1);
  given_up.cancel();
  CHECK(ending_of(given_up) == cancelled);
  std::raise(SIGUSR1);
  CHECK(earlier_handler_calls == 1);
}

TEST_CASE("a signal set may outlive its loop") {
  loop own;
  const signal_set signals({SIGUSR1});
  const auto waiting = signals.next();
  own.stop();
  CHECK(waiting.state() == closed);
  CHECK(signals.next().state() == closed);
}

TEST_CASE("a set that cannot be made says why and catches nothing") {
  const earlier_handler earlier;
  CHECK(error_kind_of(signal(SIGUSR1)) == "state");
  const loop own;
  CHECK(message_of(signal(-1)) == "catch signal -1: there is no such signal");
  CHECK(error_kind_of(signal(NSIG)) == "argument");
  CHECK(thrown_kind([] { signal_set(std::initializer_list<int>{}); }) == "argument");
  CHECK(thrown_kind([] { signal_set({SIGUSR1, SIGKILL}); }) == "argument");
  std::raise(SIGUSR1);
  CHECK(earlier_handler_calls == 1);
}

TEST_CASE("sets may come and go while signals arrive") {
  const loop own;
  const signal_set lasting({SIGUSR1});
  std::atomic<bool> done = false;
  const std::jthread sender([&] {
    for (int count = 0; count < 20'000 && !done; ++count) std::raise(SIGUSR1);
  });
  for (int count = 0; count < 300; ++count) signal_set({SIGUSR1});
  CHECK(lasting.next().get() == SIGUSR1);
  done = true;
}

}  // namespace
}  // namespace xf::test
