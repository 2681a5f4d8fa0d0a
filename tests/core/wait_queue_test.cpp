// The rules that every object with waiters has from its queue.
#include "core/internal/wait_queue.hpp"

#include <csignal>

#include "core/internal/queued_operation.hpp"
#include "tests/core/helpers.hpp"

namespace xf::test {
namespace {

class number_wait;

/// Hands out the numbers below `limit`, one to each waiter.
struct dispenser {
  static detail::loop_core& loop() { return detail::loop_core::current("test"); }
  xfuture<int> take();
  void serve() noexcept;

  friend void retain(dispenser& /*unused*/) noexcept {}
  friend void release(dispenser& /*unused*/) noexcept {}

  detail::wait_queue<number_wait> waiters;
  int next = 0;
  int limit = 0;
};

class number_wait final : public detail::queued_operation<int, dispenser, detail::waiter> {
 public:
  explicit number_wait(dispenser& numbers) : queued_operation(numbers) {}

 private:
  void start() noexcept override {
    core().waiters.push_back(*this);
    core().serve();
  }
};

xfuture<int> dispenser::take() { return (new number_wait(*this))->launch_in_order(); }

void dispenser::serve() noexcept {
  waiters.serve([this](number_wait& first) {
    if (next == limit) return false;
    first.resolve(next++);
    return true;
  });
}

TEST_CASE("a waiter whose cancellation is still on its way takes nothing, and holds up nobody") {
  const loop own;
  dispenser numbers;
  const auto first = numbers.take();
  const auto second = numbers.take();
  std::jthread([&] { first.cancel(); }).join();
  CHECK_FALSE(first.done());
  numbers.limit = 1;
  if (GENERATE(true, false)) {
    numbers.serve();
  } else {
    numbers.waiters.serve_each([](number_wait& each) { each.resolve(0); });
  }
  CHECK(first.state() == cancelled);
  REQUIRE(second.done());
  CHECK(second.get() == 0);
}

TEST_CASE("the listener of a cancelled waiter does not run inside a later call") {
  const loop own;
  dispenser numbers;
  const auto first = numbers.take();
  const auto heard = first.finally([] {});
  first.cancel();
  const auto second = numbers.take();
  CHECK(first.state() == cancelled);
  CHECK_FALSE(heard.done());
  second.cancel();
  CHECK(ending_of(heard) == cancelled);
  CHECK(ending_of(second) == cancelled);
}

TEST_CASE("a listener runs between two steps, and its own call is served at once and in order") {
  const loop own;
  dispenser numbers;
  const auto first = numbers.take();
  const auto second = numbers.take();
  bool second_had_ended = true;
  bool third_ended_at_once = false;
  const auto third = first.then([&](int /*number*/) {
    second_had_ended = second.done();
    auto taken = numbers.take();
    third_ended_at_once = taken.done();
    return taken;
  });
  numbers.limit = 3;
  numbers.serve();
  CHECK_FALSE(second_had_ended);
  CHECK(third_ended_at_once);
  CHECK(third.get() == 2);
}

TEST_CASE("a call to serve from inside serving does not nest, and is not lost") {
  const loop own;
  dispenser numbers;
  const auto only = numbers.take();
  strings steps;
  numbers.waiters.serve([&](number_wait& first) {
    steps.emplace_back("outer");
    if (steps.size() > 1) {
      first.resolve(7);
      return true;
    }
    numbers.waiters.serve([&](number_wait& /*first*/) { return steps.emplace_back("inner").empty(); });
    return false;
  });
  CHECK(steps == strings{"outer", "outer"});
  CHECK(only.state() == future_state::resolved);
}

TEST_CASE("a wait for a signal that has been cancelled leaves the signal to the next") {
  const loop own;
  const signal_set caught({SIGUSR1});
  const auto first = caught.next();
  first.cancel();
  REQUIRE(std::raise(SIGUSR1) == 0);
  const auto second = caught.next();
  CHECK(ending_of(first) == cancelled);
  REQUIRE(second.wait(clock::after(10s)) == wait_status::ok);
  CHECK(second.get() == SIGUSR1);
}

TEST_CASE("a parked wait is closed once nobody can unpark it") {
  const loop own;
  any_future parked;
  task handle;
  spawn([&] {
    parked = this_task::park();
    handle = this_task::handle();
  }).get();
  CHECK_FALSE(parked.done());
  handle = {};
  CHECK(parked.state() == closed);
}

}  // namespace
}  // namespace xf::test
