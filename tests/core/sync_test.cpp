#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <numeric>
#include <random>

#include "core/internal/wait_link.hpp"
#include "tests/core/helpers.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

using boxed = std::unique_ptr<int>;
using numbers = std::vector<int>;

numbers drain_now(const channel<int>& line) {
  numbers items;
  while (const auto item = line.try_receive()) items.push_back(*item);
  return items;
}

// Runs `body` as a task whose budget is spent.
template <class F>
void with_spent_budget(F body) {
  spawn([&] {
    detail::this_thread.budget = 0;
    body();
    return resolved();
  }).get();
}

TEST_CASE("a channel takes items up to its capacity at once, and later senders wait their turn") {
  const channel<int> line(2);
  const std::array sends = {line.send(1), line.send(2), line.send(3), line.send(4)};
  CHECK(sends[1].state() == future_state::resolved);
  CHECK(sends[2].state() == pending);
  CHECK_FALSE(line.try_send(5));

  const auto first = line.receive();
  REQUIRE(first.done());
  CHECK(first.get() == 1);
  CHECK(sends[2].state() == future_state::resolved);
  CHECK(sends[3].state() == pending);
  CHECK(drain_now(line) == numbers{2, 3, 4});
  CHECK(line.try_send(6));
}

TEST_CASE("a channel of capacity zero is a rendezvous") {
  const channel<boxed> line(0);
  CHECK_FALSE(line.try_send(std::make_unique<int>(0)));
  const auto sent = line.send(std::make_unique<int>(1));
  CHECK(sent.state() == pending);
  CHECK(**line.receive().get() == 1);
  CHECK(sent.state() == future_state::resolved);

  auto early = line.receive();
  auto late = line.receive();
  CHECK(line.send(std::make_unique<int>(2)).state() == future_state::resolved);
  CHECK(late.state() == pending);
  CHECK(line.try_send(std::make_unique<int>(3)));
  CHECK(**std::move(early).get() == 2);
  CHECK(**std::move(late).get() == 3);
}

TEST_CASE("a channel tells an empty optional item from its end") {
  const channel<std::optional<int>> line(1);
  const auto waited = line.receive();
  line.send(std::nullopt).get();
  line.send(std::nullopt).get();
  line.close();
  CHECK(waited.get().has_value());
  CHECK(line.receive().get().has_value());
  CHECK_FALSE(line.receive().get().has_value());
}

TEST_CASE("a closed channel turns senders away and drains") {
  const channel<int> line(1);
  line.send(1).get();
  const auto waiting = line.send(2);
  const auto offered = line.offer(3);
  line.close();
  line.close();
  CHECK(waiting.state() == closed);
  CHECK(offered.get() == 3);
  CHECK(line.receive().get() == 1);
  CHECK(line.send(4).state() == closed);
  CHECK(line.offer(5).get() == 5);
  CHECK_FALSE(line.try_send(6));
  CHECK(line.receive().get() == std::nullopt);
}

TEST_CASE("a channel closes, and frees its items, when its last handle goes") {
  const auto item = std::make_shared<int>();
  xfuture<void> waiting;
  {
    const channel<std::shared_ptr<int>> line(1);
    line.send(item).get();
    waiting = line.send(item);
  }
  CHECK(waiting.state() == closed);
  CHECK(item.use_count() == 1);
  const auto starved = channel<int>(0).receive();
  REQUIRE(starved.done());
  CHECK(starved.get() == std::nullopt);
}

TEST_CASE("a cancelled send or receive leaves the line and loses no item") {
  const channel<boxed> line(0);
  const auto given_up = line.receive();
  auto kept = line.receive();
  given_up.cancel();
  CHECK(given_up.state() == cancelled);
  CHECK(line.offer(std::make_unique<int>(1)).get() == std::nullopt);
  CHECK(**std::move(kept).get() == 1);

  const auto sent = line.send(std::make_unique<int>(2));
  auto offered = line.offer(std::make_unique<int>(3));
  auto behind = line.offer(std::make_unique<int>(4));
  sent.cancel();
  offered.cancel();
  CHECK(sent.state() == cancelled);
  CHECK(**std::move(offered).get() == 3);
  CHECK(**line.receive().get() == 4);
  CHECK(std::move(behind).get() == std::nullopt);
}

TEST_CASE("an item's own code and a listener may use the channel") {
  const channel<std::shared_ptr<void>> line(0);
  bool was_empty = false;
  const auto sent = line.send(on_destruction([&] { was_empty = !line.try_receive(); }));
  xfuture<void> next;
  const listener on_end(sent, [&] { next = line.send(nullptr); });
  sent.cancel();
  CHECK(was_empty);
  CHECK(line.try_receive().has_value());
  CHECK(next.state() == future_state::resolved);
}

TEST_CASE("when a cancel races a hand-off, the item is in exactly one place") {
  const channel<int> line(0);
  xfuture<std::optional<int>> received;
  xfuture<std::optional<int>> offered;
  const auto settle_both = [&] {
    received.cancel();
    offered.cancel();
    const bool arrived = ending_of(received) == future_state::resolved;
    return arrived != offered.get().has_value() && (arrived ? received : offered).get() == 7 && !line.try_receive();
  };
  race([&] { received = line.receive(); }, settle_both, [&] { offered = line.offer(7); }, [&] { received.cancel(); });
  race([&] { offered = line.offer(7); }, settle_both, [&] { received = line.receive(); }, [&] { offered.cancel(); });
}

TEST_CASE("many threads that send, receive and cancel at random pass each item once and in order") {
  constexpr int each = 1500;
  constexpr int pairs = 3;
  const channel<boxed> line(GENERATE(0U, 3U));
  std::array<numbers, pairs> got;
  const auto send_all = [&](int sender) {
    std::mt19937 dice(sender);
    for (int item = sender * each; item < (sender + 1) * each; ++item) {
      for (std::optional<boxed> left = std::make_unique<int>(item); left;) {
        auto offered = line.offer(std::move(*left));
        if (dice() % 3 == 0) offered.cancel();
        left = std::move(offered).get();
      }
    }
  };
  const auto receive_all = [&](int receiver) {
    for (std::mt19937 dice(pairs + receiver);;) {
      auto received = line.receive();
      if (dice() % 3 == 0) received.cancel();
      if (ending_of(received) == cancelled) continue;
      if (!received.get()) return;
      got[receiver].push_back(**received.get());
    }
  };
  std::vector<std::jthread> senders;
  std::vector<std::jthread> receivers;
  for (int index = 0; index < pairs; ++index) {
    senders.emplace_back(send_all, index);
    receivers.emplace_back(receive_all, index);
  }
  senders.clear();
  line.close();
  receivers.clear();

  numbers all;
  for (numbers& items : got) {
    std::map<int, numbers> by_sender;
    for (const int item : items) by_sender[item / each].push_back(item);
    for (const auto& [sender, sent] : by_sender) CHECK(std::ranges::is_sorted(sent));
    all.insert(all.end(), items.begin(), items.end());
  }
  std::ranges::sort(all);
  numbers expected(pairs * each);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(all == expected);
}

TEST_CASE("coroutines on several loops share a channel and a mutex") {
  const runtime loops(2);
  const channel<int> line(4);
  const mutex guarding;
  int sum = 0;
  const auto add_up = [&]() -> xfuture<void> {
    while (const auto item = co_await line.receive()) {
      const mutex::guard held = co_await guarding.lock();
      const int before = sum;
      co_await spawn([] { return resolved(); });
      sum = before + *item;
    }
  };
  const std::array adders = {loops.spawn(add_up), loops.spawn(add_up), loops.spawn(add_up)};
  for (int item = 1; item <= 1000; ++item) line.send(item).get();
  line.close();
  for (const auto& adder : adders) adder.get();
  CHECK(sum == 500500);
}

TEST_CASE("a semaphore serves requests in order, and a small one never overtakes a large one") {
  const semaphore places(3);
  auto born = places.acquire(2);
  REQUIRE(born.done());
  permit held = std::move(born).get();
  auto large = places.acquire(3);
  const auto small = places.acquire();
  CHECK(small.state() == pending);
  CHECK_FALSE(places.try_acquire());

  SECTION("until the large one has had its turn") {
    held.release();
    held.release();
    CHECK_FALSE(held);
    held = std::move(large).get();
    CHECK(small.state() == pending);
    held = {};
  }
  SECTION("or has been cancelled") {
    large.cancel();
    CHECK(large.state() == cancelled);
  }
  CHECK(small.state() == future_state::resolved);
}

TEST_CASE("a semaphore refuses counts that it could never serve") {
  CHECK(thrown_kind([] { semaphore(0); }) == "argument");
  const semaphore places(2);
  CHECK(places.acquire(3).result().error().message() ==
        "acquire 3 places of a semaphore: the count must be from 1 to 2");
  CHECK(error_kind_of(places.acquire(0)) == "range");
  CHECK(thrown_kind([&] { places.try_acquire(3).release(); }) == "range");
  CHECK(places.try_acquire(2));
}

TEST_CASE("dropped acquisitions give the lock back, however many there are") {
  const mutex guarding;
  mutex::guard held = guarding.try_lock();
  REQUIRE(held);
  for (int count = 0; count < 100'000; ++count) static_cast<void>(guarding.lock());
  auto last = guarding.lock();
  held.release();
  CHECK(last.state() == future_state::resolved);
  CHECK_FALSE(guarding.try_lock());
  last = {};
  CHECK(guarding.try_lock());
}

TEST_CASE("a dropped receive skips one item, whether that comes before or after the call") {
  const channel<int> numbers(4);
  numbers.try_send(1);
  for (int count = 0; count < 2; ++count) static_cast<void>(numbers.receive());
  for (const int each : {2, 3}) numbers.try_send(each);
  CHECK(numbers.try_receive() == 3);
}

TEST_CASE("a guard and a wait outlive their mutex") {
  auto guarding = std::make_unique<mutex>();
  mutex::guard held = guarding->lock().get();
  const auto waiting = guarding->lock();
  guarding.reset();
  CHECK(waiting.state() == pending);
  held.release();
  CHECK(waiting.state() == future_state::resolved);
}

TEST_CASE("when a cancel races an unlock, the lock is neither lost nor doubled") {
  const mutex guarding;
  mutex::guard held;
  xfuture<permit> raced;
  xfuture<permit> behind;
  race(
      [&] {
        held = guarding.try_lock();
        raced = guarding.lock();
        behind = guarding.lock();
      },
      [&] {
        const bool one_holder = raced.done() && (raced.state() == future_state::resolved) != behind.done();
        raced = {};
        const bool passed_on = std::exchange(behind, {}).state() == future_state::resolved;
        return one_holder && passed_on && guarding.try_lock();
      },
      [&] { held.release(); }, [&] { raced.cancel(); });
}

TEST_CASE("an event wakes its waiters in order, and stays set until it is reset") {
  const event flag;
  const std::array waits = {flag.wait(), flag.wait(), flag.wait()};
  numbers order;
  const listener last(waits[2], [&] { order.push_back(2); });
  const listener first(waits[0], [&] {
    order.push_back(0);
    flag.reset();
  });
  waits[1].cancel();
  CHECK(waits[1].state() == cancelled);
  CHECK(order.empty());
  flag.set();
  CHECK(order == numbers{0, 2});
  CHECK_FALSE(flag.is_set());

  const auto later = flag.wait();
  CHECK(later.state() == pending);
  flag.set();
  CHECK(later.state() == future_state::resolved);
  CHECK(flag.is_set());
  CHECK(flag.wait().state() == future_state::resolved);
}

TEST_CASE("an event's waits end closed when nobody can set it any more") {
  const auto orphan = event().wait();
  CHECK(orphan.state() == closed);

  std::optional<event> flag;
  xfuture<void> raced;
  race([&] { raced = flag.emplace().wait(); }, [&] { return raced.state() == closed || raced.state() == cancelled; },
       [&] { flag.reset(); }, [&] { raced.cancel(); });
}

TEST_CASE("a wait that races set is never lost") {
  const event flag;
  xfuture<void> raced;
  race([&] { flag.reset(); }, [&] { return raced.state() == future_state::resolved; }, [&] { flag.set(); },
       [&] { raced = flag.wait(); });
}

TEST_CASE("with the budget spent, an operation goes through the queue but keeps its place") {
  const loop own;
  const channel<int> line(8);
  const mutex guarding;
  const event flag;
  flag.set();
  std::vector<any_future> begun;
  bool all_pending = false;

  SECTION("and completes from there") {
    with_spent_budget([&] {
      begun = {line.send(1), line.offer(2), line.receive(), guarding.lock(), flag.wait()};
      all_pending = std::ranges::none_of(begun, &any_future::done);
    });
    CHECK(all_pending);
    for (const any_future& each : begun) CHECK(ending_of(each) == future_state::resolved);
    CHECK(drain_now(line) == numbers{2});
  }
  SECTION("ahead of what is called later") {
    bool overtook = true;
    with_spent_budget([&] {
      begun = {line.send(1), guarding.lock(), flag.wait()};
      line.try_send(2);
      begun.push_back(line.send(3));
      line.close();
      flag.reset();
      overtook = static_cast<bool>(guarding.try_lock());
    });
    CHECK_FALSE(overtook);
    for (const any_future& each : begun) CHECK(each.state() == future_state::resolved);
    CHECK(drain_now(line) == numbers{1, 2, 3});
  }
}

TEST_CASE("outside a task, only a strict test loop holds back what could complete at once") {
  const bool strict = GENERATE(true, false);
  const test_loop own({.strict = strict});
  const channel<int> line(1);
  detail::this_thread.budget = 0;
  const auto sent = line.send(1);
  CHECK(sent.done() == !strict);
  sent.get();
}

TEST_CASE("a wait says what it is for") {
  const channel<int> empty(0);
  const channel<int> full(0);
  const semaphore places(2);
  const mutex guarding;
  const event flag;
  const std::array held = {places.try_acquire(2), guarding.try_lock()};
  strings purposes;
  for (const any_future& each :
       std::vector<any_future>{empty.receive(), full.send(1), places.acquire(), guarding.lock(), flag.wait()}) {
    purposes.push_back(detail::access::state_of(each)->inspect().description);
  }
  CHECK(purposes == strings{"an item from a channel", "room in a channel", "a semaphore", "a mutex", "an event"});
}

TEST_CASE("a cancellation reaches a task whose operations could all complete at once") {
  const loop own;
  const channel<int> line(100'000);
  const mutex guarding;
  const event flag;
  flag.set();
  const auto spin_on = [](auto operation) {
    auto spinning = [](auto step) -> xfuture<void> {
      for (int round = 0; round < 50'000; ++round) static_cast<void>(co_await step());
    }(operation);
    spinning.cancel();
    return ending_of(spinning);
  };
  CHECK(spin_on([&] { return guarding.lock(); }) == cancelled);
  CHECK(spin_on([&] { return flag.wait(); }) == cancelled);
  CHECK(spin_on([&] { return line.send(0); }) == cancelled);
  while (line.try_send(0)) continue;
  CHECK(spin_on([&] { return line.receive(); }) == cancelled);
  CHECK(guarding.try_lock());
}

TEST_CASE("a failed allocation leaves a channel, a mutex and an event as they were") {
  const loop own;
  const bool spent = GENERATE(false, true);
  const auto each_failure = [&](const std::function<any_future()>& begin, const std::function<bool()>& untouched) {
    any_future begun;
    const auto scenario = [&] {
      detail::this_thread.budget = spent ? 0 : detail::task_budget;
      begun = begin();
    };
    const auto check = [&](bool failed) {
      detail::this_thread.budget = detail::task_budget;
      run_queued();
      CHECK(begun.valid() != failed);
      CHECK(untouched() == failed);
    };
    CHECK(fail_each_allocation(scenario, check) > 0);
  };

  const channel<int> line(1);
  const auto was_empty = [&] { return !line.try_receive(); };
  each_failure([&] { return line.send(1); }, was_empty);
  each_failure([&] { return line.offer(1); }, was_empty);
  const auto took_nothing_sent = [&] { return line.try_send(1) && line.try_receive(); };
  each_failure([&] { return line.receive(); }, took_nothing_sent);
  line.try_send(1);
  each_failure([&] { return line.receive(); }, [&] { return !line.try_send(1); });
  each_failure([&] { return line.send(2); }, [&] { return line.try_receive() && line.try_send(1); });

  const mutex guarding;
  each_failure([&] { return guarding.lock(); }, [&] { return static_cast<bool>(guarding.try_lock()); });
  mutex::guard held = guarding.try_lock();
  each_failure([&] { return guarding.lock(); },
               [&] {
                 held.release();
                 held = guarding.try_lock();
                 return static_cast<bool>(held);
               });

  const event flag;
  xfuture<void> waiting;
  each_failure([&] { return waiting = flag.wait(); },
               [&] {
                 flag.set();
                 flag.reset();
                 return waiting.state() != future_state::resolved;
               });
}

}  // namespace
}  // namespace xf::test
