// Calls on a channel, a lock, an event or a file take effect in the order in which they were made.
#include <unistd.h>

#include <array>
#include <atomic>
#include <filesystem>

#include "tests/support/call_order.hpp"

namespace {
std::atomic<bool> writes_are_slow{false};
}

// A write to the system's cache is too quick to be overtaken, so the linker sends the library's calls here.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" decltype(::pwrite) __real_pwrite;
extern "C" ssize_t __wrap_pwrite(int file, const void* data, size_t size, off_t offset) {
  if (writes_are_slow) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return __real_pwrite(file, data, size, offset);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace xf::test {
namespace {

template <class Object>
struct sync_call {
  std::string name;
  call_result (*make)(Object& on, int number);
};

// The yardstick is the same pair with a full budget and the loop at rest in between. `finish` ends what still waits,
// and tells what is left in the object.
template <class Object, class Make, class Finish>
void check_against_rest(const std::vector<sync_call<Object>>& calls, Make make, Finish finish) {
  using call = sync_call<Object>;
  const loop own;
  const auto run = [&](const call& first, const call& second, const std::optional<circumstance>& how) {
    Object object = make();
    std::array<call_result, 2> results;
    const auto call_first = [&] { results[0] = first.make(object, 1); };
    const auto call_second = [&] { results[1] = second.make(object, 2); };
    if (how) {
      const auto gate = make_promise<void>();
      call_after(gate.future, [&] { gate.promise.resolve(); }, *how, call_first, call_second);
    } else {
      call_first();
      run_queued();
      call_second();
    }
    yield().get();
    return std::optional(strings{finish(object), results[0](), results[1]()});
  };
  check_each_pair(calls, budgets::all, run,
                  [&](const call& first, const call& second) { return *run(first, second, std::nullopt); });
}

std::string item_text(const std::optional<int>& item) { return item ? std::to_string(*item) : "nothing"; }

call_result gave_whether(bool answer) { return gave(answer ? "yes" : "no"); }

call_result gave_state(const any_future& future) {
  return [future] { return std::string(to_string(future.state())); };
}

TEST_CASE("each pair of calls on a channel takes effect in order, whatever the budget and the caller") {
  using line = channel<int>;
  const std::size_t capacity = GENERATE(0U, 1U, 4U);
  const int offered = GENERATE(0, 2);
  check_against_rest<line>(
      {{"send", [](line& on, int number) { return gave(on.send(number)); }},
       {"offer", [](line& on, int number) { return gave(on.offer(number), item_text); }},
       {"receive", [](line& on, int) { return gave(on.receive(), item_text); }},
       {"try_send", [](line& on, int number) { return gave_whether(on.try_send(number)); }},
       {"try_receive", [](line& on, int) { return gave(item_text(on.try_receive())); }},
       {"close",
        [](line& on, int) {
          on.close();
          return gave("");
        }}},
      [&] {
        line made(capacity);
        for (int count = 0; count < offered; ++count) made.try_send(7 + count);
        return made;
      },
      [](const line& on) {
        on.close();
        std::string left;
        while (const std::optional<int> item = on.try_receive()) left += item_text(item);
        return left;
      });
}

TEST_CASE("each pair of calls on a semaphore takes effect in order, whatever the budget and the caller") {
  struct places {
    semaphore all{3};
    permit held = all.try_acquire();
    std::vector<permit> taken;
  };
  check_against_rest<places>(
      {{"acquire(1)", [](places& on, int) { return gave_state(on.all.acquire(1)); }},
       {"acquire(2)", [](places& on, int) { return gave_state(on.all.acquire(2)); }},
       {"acquire(3)", [](places& on, int) { return gave_state(on.all.acquire(3)); }},
       {"try_acquire",
        [](places& on, int) { return gave_whether(static_cast<bool>(on.taken.emplace_back(on.all.try_acquire(2)))); }},
       {"release",
        [](places& on, int) {
          on.held.release();
          return gave("");
        }}},
      [] { return places(); },
      [](const places& on) { return gave_whether(static_cast<bool>(on.all.try_acquire()))(); });
}

TEST_CASE("each pair of calls on an event takes effect in order, whatever the budget and the caller") {
  const bool is_set = GENERATE(false, true);
  check_against_rest<event>(
      {{"wait", [](event& on, int) { return gave_state(on.wait()); }},
       {"set",
        [](event& on, int) {
          on.set();
          return gave("");
        }},
       {"reset",
        [](event& on, int) {
          on.reset();
          return gave("");
        }}},
      [&] {
        event made;
        if (is_set) made.set();
        return made;
      },
      [](const event& on) { return gave_whether(on.is_set())(); });
}

TEST_CASE("a request reaches a task that never waits for its lock, wherever in its round the budget runs out") {
  const loop own;
  const auto spin = [](mutex guarding, int first_awaits) -> xfuture<void> {
    for (int count = 0; count < first_awaits; ++count) co_await resolved();
    for (int rounds_left = 1000; rounds_left != 0; rounds_left -= this_task::token().requested() ? 1 : 0) {
      const mutex::guard held = co_await guarding.lock();
      for (int count = 0; count < 3; ++count) co_await resolved();
    }
  };
  for (int first_awaits = 0; first_awaits < 4; ++first_awaits) {
    CAPTURE(first_awaits);
    const xfuture<void> busy = spin(mutex(), first_awaits);
    for (int turn = 0; turn < 2; ++turn) yield().get();
    busy.cancel();
    CHECK(ending_of(busy) == cancelled);
  }
}

TEST_CASE("a read of a file sees the writes that were called before it, and none of the later ones") {
  const loop own;
  const auto path = std::filesystem::temp_directory_path() / ("xfuture-order-" + std::to_string(::getpid()));
  const file data = file::open(path.string(), {.mode = file_mode::create}).get();
  std::filesystem::remove(path);
  writes_are_slow = true;
  std::vector<xfuture<void>> writes;
  std::vector<xfuture<bytes>> reads;
  for (const char* text : {"a", "b", "c"}) {
    writes.push_back(data.write_at(0, text));
    reads.push_back(data.read_at(0, 1));
  }
  std::string seen;
  for (const auto& each : reads) seen += each.get().view();
  for (const auto& each : writes) each.get();
  writes_are_slow = false;
  CHECK(seen == "abc");
}

}  // namespace
}  // namespace xf::test
