// Fibers, generators and their stacks.
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <functional>

#include "tests/core/helpers.hpp"
#include "tests/core/system.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

constexpr std::size_t kibibyte = 1024;

template <class T>
std::vector<T> all_of(generator<T>& values) {
  std::vector<T> seen;
  for (T& value : values) seen.push_back(std::move(value));
  return seen;
}

generator<int> count_to(int last) {
  return generator<int>([last](auto& yield) {
    for (int next = 1; next <= last; ++next) yield(next);
  });
}

// How far the calling stack goes down. The kernel does the reading, so that a guard gives an error and not a signal.
std::size_t room_above_the_guard() {
  const socket_pair sink;
  const auto top = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  std::size_t room = 0;
  while (::syscall(SYS_write, sink.near.get(), top - room, 1) == 1) {
    socket_pair::take(sink.far);
    room += kibibyte;
  }
  return room;
}

TEST_CASE("a fiber runs only inside resume, up to its next suspend") {
  std::string steps;
  fiber own([&, held = on_destruction([&] { steps += '~'; })] {
    steps += 'a';
    fiber::suspend();
    steps += 'b';
  });
  CHECK(steps.empty());
  CHECK(own.resume());
  CHECK(steps == "a");
  fiber moved = std::move(own);
  CHECK_FALSE(moved.finished());
  CHECK_FALSE(moved.resume());
  CHECK(moved.finished());
  CHECK(steps == "ab~");
}

TEST_CASE("a fiber and its resumer each have their own exceptions") {
  fiber own([] {
    CHECK(std::current_exception() == nullptr);
    try {
      const auto unwound = on_destruction([] {
        fiber::suspend();
        CHECK(std::uncaught_exceptions() == 1);
      });
      throw std::domain_error("inner");
    } catch (...) {
      fiber::suspend();
      throw;
    }
  });
  try {
    throw std::range_error("outer");
  } catch (...) {
    own.resume();
    CHECK(std::uncaught_exceptions() == 0);
    own.resume();
    CHECK_THROWS_AS(throw, std::range_error);
  }
  CHECK(std::current_exception() == nullptr);
  CHECK_THROWS_AS(own.resume(), std::domain_error);
  CHECK(own.finished());
}

TEST_CASE("destroying a suspended fiber unwinds it past ordinary handlers, and one that never started does not run") {
  std::string steps;
  const auto body = [&] {
    const auto local = on_destruction([&] { steps += "unwound"; });
    try {
      fiber::suspend();
    } catch (const std::exception&) {
      steps += "caught";
    }
    steps += "went on";
  };
  static_cast<void>(fiber(body));
  CHECK(steps.empty());
  fiber(body).resume();
  CHECK(steps == "unwound");
}

TEST_CASE("misusing a fiber gives an error") {
  CHECK(thrown_kind([] { fiber(std::function<void()>()); }) == "argument");
  CHECK(thrown_kind([] { generator<int>(std::function<void(generator<int>::yielder&)>()); }) == "argument");
  CHECK(thrown_kind([] { fiber([] {}, {.stack_size = kibibyte}); }) == "argument");
  CHECK(thrown_kind([] { fiber([] {}, {.stack_size = SIZE_MAX}); }) == "argument");
  CHECK(thrown_kind([] { fiber::suspend(); }) == "state");

  const loop own;
  strings refusals;
  const auto try_suspend = [&] { refusals.push_back(thrown_kind([] { fiber::suspend(); })); };
  const auto in_coroutine = [&]() -> xfuture<void> { co_return try_suspend(); };
  std::optional<fiber> self;
  self.emplace([&] {
    refusals.push_back(thrown_kind([&] { self->resume(); }));
    in_coroutine().get();
    start_job(try_suspend).get();
    const auto trigger = make_promise<void>();
    const listener listening(trigger.future, try_suspend);
    trigger.promise.resolve();
    {
      const no_suspend unbroken;
      try_suspend();
    }
    fiber::suspend();
  });
  CHECK(self->resume());
  std::jthread([&] { refusals.push_back(thrown_kind([&] { self->resume(); })); }).join();
  CHECK_FALSE(self->resume());
  refusals.push_back(thrown_kind([&] { self->resume(); }));
  CHECK(refusals == strings(7, "state"));
}

TEST_CASE("a generator yields from any depth, and only as far as it is read") {
  const std::function<void(int, int, const std::function<void(int)>&)> walk = [&](int low, int high,
                                                                                  const auto& visit) {
    if (low == high) return visit(low);
    walk(low, (low + high) / 2, visit);
    walk(((low + high) / 2) + 1, high, visit);
  };
  int visited = 0;
  generator<int> leaves([&](auto& yield) { walk(1, 5, [&](int leaf) { yield(visited = leaf); }); });
  CHECK(visited == 0);
  CHECK(*leaves.begin() == 1);
  CHECK(visited == 1);
  generator<int> moved = std::move(leaves);
  CHECK(all_of(moved) == std::vector{1, 2, 3, 4, 5});
  CHECK(all_of(moved).empty());
  static_assert(std::ranges::input_range<generator<int>>);
}

TEST_CASE("a generator hands over move-only values, and then what its body throws") {
  generator<std::unique_ptr<int>> owned([](auto& yield) {
    yield(std::make_unique<int>(3));
    throw std::domain_error("foreign");
  });
  auto at = owned.begin();
  const std::unique_ptr<int> taken = std::move(*at);
  CHECK_THROWS_AS(++at, std::domain_error);
  CHECK(at == owned.end());
  CHECK(*taken == 3);
}

TEST_CASE("a yielder works inside another generator, whichever task reads, and leaving early unwinds both") {
  const loop own;
  std::string unwound;
  {
    generator<int> outer([&](auto& yield_outer) {
      const auto local = on_destruction([&] { unwound += "outer"; });
      generator<int> inner([&](auto& yield_inner) {
        const auto deeper = on_destruction([&] { unwound += "inner "; });
        yield_outer(1);
        yield_inner(2);
        yield_outer(3);
      });
      for (const int value : inner) yield_outer(10 * value);
    });
    auto at = outer.begin();
    CHECK(*at == 1);
    CHECK(spawn([&] { return *++at; }).get() == 20);
    CHECK(*++at == 3);
  }
  CHECK(unwound == "inner outer");
}

TEST_CASE("a yielder is refused outside its body") {
  std::optional<generator<int>::yielder> escaped;
  generator<int> values([&](auto& yield) { escaped.emplace(yield)(1); });
  CHECK(*values.begin() == 1);
  CHECK(thrown_kind([&] { (*escaped)(2); }) == "state");
}

TEST_CASE("in a job a generator may wait for futures, while other jobs read theirs") {
  const test_loop own;
  const auto read_slowly = [] {
    generator<int> slow([](auto& yield) {
      for (const int value : count_to(3)) {
        sleep(1s).get();
        yield(value);
      }
    });
    return all_of(slow);
  };
  const auto started_unbroken = [&] {
    const no_suspend unbroken;
    return start_job(read_slowly);
  };
  for (const auto& reader : {started_unbroken(), spawn(read_slowly)}) CHECK(reader.get() == std::vector{1, 2, 3});
  CHECK(own.elapsed() == 3s);
}

TEST_CASE("a stack has the size that was asked for, and a guard below it") {
  const std::size_t size = GENERATE(64 * kibibyte, 2048 * kibibyte);
  std::vector<std::size_t> rooms;
  const auto measure = [&] { rooms.push_back(room_above_the_guard()); };
  fiber(measure, {.stack_size = size}).resume();
  {
    const loop own;
    spawn(measure, {.stack_size = size}).get();
  }
  const loop own({.stack_size = size});
  spawn(measure).get();
  for (const std::size_t room : rooms) CHECK((room <= size && room > size - (16 * kibibyte)));
}

TEST_CASE("a stack is used again") {
  const auto place = [] {
    const void* frame = nullptr;
    fiber([&] { frame = __builtin_frame_address(0); }, {.stack_size = 80 * kibibyte}).resume();
    return frame;
  };
  const void* const first = place();
  const fiber takes_a_freed_address([] {}, {.stack_size = 96 * kibibyte});
  CHECK(place() == first);
}

TEST_CASE("a stack that the system cannot give is a memory error", "[.alone]") {
  const loop own;
  const auto refused = spawn([] { FAIL_CHECK("it ran"); }, {.stack_size = 1024 * kibibyte * kibibyte});
  rlimit usual{};
  ::getrlimit(RLIMIT_AS, &usual);
  const rlimit tight{.rlim_cur = process_status_kib("VmSize") * kibibyte + (512 * kibibyte * kibibyte),
                     .rlim_max = usual.rlim_max};
  REQUIRE(::setrlimit(RLIMIT_AS, &tight) == 0);
  refused.wait();
  ::setrlimit(RLIMIT_AS, &usual);
  CHECK(error_kind_of(refused) == "memory");
  CHECK_THAT(message_of(refused), Catch::Matchers::StartsWith("make a stack"));
}

TEST_CASE("whichever allocation fails, a generator throws and keeps nothing") {
  int sum = 0;
  const auto add_up = [&] {
    for (const int value : count_to(3)) sum += value;
  };
  CHECK(fail_each_allocation(add_up, [&](bool lacked) { CHECK(sum == (lacked ? 0 : 6)); }) >= 1);
}

}  // namespace
}  // namespace xf::test
