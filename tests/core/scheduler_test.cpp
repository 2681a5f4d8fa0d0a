// Yielding, stepping a loop by hand, step functions and the test loop.
#include <algorithm>
#include <filesystem>
#include <functional>
#include <latch>
#include <numeric>

#include "tests/core/helpers.hpp"
#include "tests/core/system.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

// Gives the number of calls that it took to read a byte.
auto read_a_byte(const detail::descriptor& from) {
  return [&from, calls = 0]() mutable -> step_result<int> {
    ++calls;
    if (socket_pair::take(from)) return calls;
    return step_wait{from.get(), io_events::readable};
  };
}

TEST_CASE("a yield lets the queued tasks run") {
  const loop own;
  std::string steps;
  const auto job = [&](char name) {
    return spawn([&, name] {
      for (int round = 0; round < 3; ++round, this_job::yield()) steps += name;
    });
  };
  const auto earlier = job('a');
  gather(earlier, job('b')).wait();
  CHECK(steps == "ababab");
  const auto coroutine = [&]() -> xfuture<bool> {
    const auto queued = spawn([] {});
    co_await yield();
    co_return queued.done();
  };
  CHECK(coroutine().get());
}

TEST_CASE("I/O and timers are served while tasks yield for ever, and a request ends those") {
  loop own;
  const socket_pair sockets;
  const auto job = spawn([] {
    for (;;) this_job::yield();
  });
  const auto coroutine = spawn([]() -> xfuture<void> {
    for (;;) co_await yield();
  });
  const auto reader = spawn_steps(read_a_byte(sockets.near));
  sleep(1ms).get();
  socket_pair::put(sockets.far);
  SECTION("in a wait") { reader.wait(); }
  SECTION("step by step") {
    while (!reader.done()) own.step();
  }
  own.stop();
  CHECK(job.state() == cancelled);
  CHECK(coroutine.state() == cancelled);
  CHECK(error_kind_of(yield()) == "state");
}

TEST_CASE("a step runs one task, or waits and queues what woke, and says when nothing is left") {
  loop own;
  CHECK_FALSE(own.step());
  std::string steps;
  const auto sleeper = spawn([&] {
    steps += 'a';
    sleep(1ms).get();
    steps += 'A';
  });
  const auto other = spawn([&] { steps += 'b'; });
  CHECK((own.step() && steps == "a"));
  CHECK((own.step() && steps == "ab"));
  CHECK((own.step() && steps == "ab"));
  while (own.step()) {
  }
  CHECK(steps == "abA");
  const auto endless = start_job([] { forever().get(); });
  CHECK_FALSE(own.step());
}

TEST_CASE("steps wait for pool work, and no longer than it lasts") {
  loop own;
  std::latch may_end(1);
  const auto work = blocking([&] { may_end.wait(); });
  const auto opener = sleep(1ms).then([&] { may_end.count_down(); });
  while (own.step()) {
  }
  CHECK(work.done());
}

TEST_CASE("step_for runs one queued task, and with none waits no longer than its limit and only queues") {
  test_loop own;
  const auto job = spawn([] { sleep(5s).get(); });
  CHECK(own.step_for(1h));
  CHECK(own.elapsed() == 0s);
  CHECK_FALSE(own.step_for(2s));
  CHECK(own.elapsed() == 2s);
  CHECK_FALSE(own.step_for(1h));
  CHECK(own.elapsed() == 5s);
  CHECK_FALSE(job.done());
  CHECK(own.step_for(0s));
  CHECK(job.done());
}

TEST_CASE("only its own thread can step a loop, from outside it and until it stops") {
  loop own;
  CHECK_FALSE(own.step_for(1ms));
  const auto step = [&] { own.step(); };
  CHECK(error_kind_of(spawn(step)) == "state");
  std::string elsewhere;
  {
    const std::jthread other([&] { elsewhere = thrown_kind(step); });
    sleep(1ms).get();
  }
  CHECK(elsewhere == "state");
  {
    const no_suspend unbroken;
    CHECK(thrown_kind(step) == "state");
  }
  own.stop();
  CHECK(thrown_kind(step) == "state");
}

TEST_CASE("a failure of the poll itself throws, and leaves the loop usable") {
  loop own;
  if (own.driver() != driver::uring) return;  // Asio's reactor reports none
  int ring = -1;
  for (const auto& open : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (std::filesystem::read_symlink(open) == "anon_inode:[io_uring]") ring = std::stoi(open.path().filename());
  }
  const detail::descriptor saved(::dup(ring));
  REQUIRE(::dup2(socket_pair().near.get(), ring) == ring);
  CHECK_THROWS_WITH(own.step_for(1h), Catch::Matchers::StartsWith("wait for io_uring"));
  ::dup2(saved.get(), ring);
  sleep(1ms).get();
}

TEST_CASE("a step function is called again only when its descriptor is ready") {
  const loop own;
  const socket_pair sockets;
  const auto reader = spawn_steps(read_a_byte(sockets.near));
  CHECK(reader.wait_for(5ms) == wait_status::timeout);
  const std::jthread writer([&] { socket_pair::put(sockets.far); });
  CHECK(reader.get() == 2);
}

TEST_CASE("a step function waits for room, for either event or for a hang-up, and may close its descriptor") {
  const loop own;
  socket_pair sockets;
  while (socket_pair::put(sockets.near)) {
  }
  const io_events events = GENERATE(io_events::writable, io_events::either);
  const auto stepper = spawn_steps([&, waited = false]() mutable -> step_result<void> {
    if (!std::exchange(waited, true)) return step_wait{sockets.near.get(), events};
    sockets.near = {};
    return {};
  });
  CHECK(stepper.wait_for(1ms) == wait_status::timeout);
  SECTION("room") {
    while (socket_pair::take(sockets.far)) {
    }
  }
  SECTION("a hang-up") { sockets.far = {}; }
  SECTION("input") {
    socket_pair::put(sockets.far);
    if (events == io_events::writable) {
      CHECK(stepper.wait_for(1ms) == wait_status::timeout);
      return;
    }
  }
  stepper.get();
}

TEST_CASE("step functions that become ready together run in the order that they began to wait") {
  const loop own;
  const std::array<socket_pair, 50> sockets;
  const bool shared = GENERATE(true, false);
  std::vector<std::size_t> order;
  for (std::size_t index = 0; index < sockets.size(); ++index) {
    static_cast<void>(spawn_steps([&, index, waited = false]() mutable -> step_result<void> {
      if (!std::exchange(waited, true)) return step_wait{sockets[shared ? 0 : index].near.get(), io_events::readable};
      order.push_back(index);
      return {};
    }));
  }
  run_queued();
  std::for_each(sockets.rbegin(), sockets.rend(), [](const socket_pair& each) { socket_pair::put(each.far); });
  own.drain().get();
  std::vector<std::size_t> expected(sockets.size());
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(order == expected);
}

TEST_CASE("a cancelled step function is destroyed without another call, and holds no descriptor") {
  loop own;
  socket_pair sockets;
  std::string steps;
  const auto stepper = spawn_steps([&, held = on_destruction([&] { steps += "gone"; })]() -> step_result<void> {
    steps += "called ";
    return step_wait{sockets.near.get(), io_events::readable};
  });
  run_queued();
  SECTION("while it waits") { stepper.cancel(); }
  SECTION("once it is ready") {
    socket_pair::put(sockets.far);
    own.step();
    stepper.cancel();
  }
  SECTION("by a stop") { own.stop(); }
  CHECK(ending_of(stepper) == cancelled);
  CHECK(steps == "called gone");
  sockets.near = {};
  CHECK(::send(sockets.far.get(), "x", 1, MSG_NOSIGNAL) == -1);
}

TEST_CASE("a step function that cannot go on fails its future") {
  const loop own;
  CHECK(error_kind_of(spawn_steps(std::function<step_result<int>()>())) == "argument");
  CHECK(message_of(spawn_steps([]() -> step_result<int> { throw exception(broken()); })) == "broken");
  CHECK_THAT(message_of(spawn_steps([]() -> step_result<int> { return step_wait{-1, io_events::readable}; })),
             Catch::Matchers::StartsWith("wait for descriptor -1"));
}

TEST_CASE("whichever allocation fails, a step function fails with a lack of memory or goes on") {
  const loop own;
  const socket_pair sockets;
  xfuture<int> outcome;
  const auto wait_for_room = [&, calls = 0]() mutable -> step_result<int> {
    if (++calls == 3) return calls;
    return step_wait{sockets.near.get(), io_events::writable};
  };
  const auto failures =
      fail_each_allocation([&] { (outcome = spawn_steps(wait_for_room)).wait(); },
                           [&](bool lacked) {
                             if (!outcome.valid()) return;
                             const result<int> ended = std::exchange(outcome, {}).result();
                             CHECK((ended ? *ended == 3 : lacked && ended.error().is(error_kind::memory)));
                           });
  CHECK(failures > 6);
}

TEST_CASE("virtual time stands still while a task can run, and then jumps to the next deadline") {
  test_loop own;
  std::vector<clock::duration> times;
  const auto note_after = [&](clock::duration delay) {
    return sleep(delay).then([&] { times.push_back(own.elapsed()); });
  };
  const std::array sleeps = {note_after(24h), note_after(1ns), note_after(1h)};
  spawn([&] {
    for (int round = 0; round < 1000; ++round) this_job::yield();
    CHECK(own.elapsed() == 0s);
  }).get();
  own.advance(1h);
  CHECK(own.elapsed() == 1h);
  CHECK(times.size() == 2);
  CHECK(sleeps[0].wait_for(1h) == wait_status::timeout);
  CHECK(own.elapsed() == 2h);
  sleeps[0].get();
  CHECK(times == std::vector<clock::duration>{1ns, 1h, 24h});
  own.stop();
  const auto real = std::chrono::steady_clock::now().time_since_epoch();
  CHECK(std::chrono::abs(clock::now().time_since_epoch() - real) < 1h);
}

TEST_CASE("virtual time waits for pool and file work") {
  const test_loop own;
  const thread_pool pool({.threads = 1});
  const auto later = sleep(1s);
  const auto dawdle = [] { std::this_thread::sleep_for(2ms); };
  timeout(blocking(dawdle), 1ns).get();
  timeout(pool.submit(dawdle), 1ns).get();
  timeout(read_file("/dev/null"), 1ns).get();
  for (int round = 0; round < 1000; ++round) blocking([] {}).get();
  CHECK(own.elapsed() == 0s);
  later.get();
  CHECK(own.elapsed() == 1s);
}

TEST_CASE("a strict test loop defers what could have finished at once") {
  const bool strict = GENERATE(true, false);
  const test_loop own({.strict = strict});
  const auto awaiting = []() -> xfuture<int> { co_return co_await resolved(1); };
  const auto awaited = awaiting();
  CHECK(awaited.done() == !strict);
  const channel<int> roomy(1);
  const auto sent = roomy.send(2);
  CHECK(sent.done() == !strict);
  CHECK(awaited.get() + spawn([&] { return roomy.receive().get().value_or(0); }).get() == 3);
  CHECK(own.elapsed() == 0s);
}

}  // namespace
}  // namespace xf::test
