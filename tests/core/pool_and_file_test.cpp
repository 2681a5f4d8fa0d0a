#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <latch>
#include <set>

#include "tests/core/helpers.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

namespace fs = std::filesystem;
constexpr int blocking_threads = 32;

// Work that holds its thread until it is opened or cancelled.
struct gate {
  auto work() const {
    return [*this](const token& stop) {
      entered.set();
      if (opened.wait().wait(clock::never, stop) == wait_status::cancelled) error::cancelled().raise();
    };
  }
  xfuture<void> occupy(const thread_pool& pool) const {
    auto running = pool.submit(work());
    entered.wait().get();
    return running;
  }

  event entered;
  event opened;
};

// Sets `ended` when the calling thread ends.
void report_thread_end(std::atomic<bool>& ended) {
  static thread_local const auto at_exit = on_destruction([&ended] { ended = true; });
}

TEST_CASE("a pool gives values and failures of work that ran on another thread") {
  const thread_pool pool;
  CHECK(pool.submit([] { return std::this_thread::get_id(); }).get() != std::this_thread::get_id());
  CHECK(*pool.submit([own = std::make_unique<int>(7)]() mutable { return std::move(own); }).get() == 7);
  CHECK_FALSE(pool.try_submit([](token stop) { return stop.requested(); }).get());
  CHECK_THROWS_AS(pool.submit([] { throw std::out_of_range("own"); }).get(), std::out_of_range);
  const auto unasked = pool.submit([] { error::cancelled().raise(); });
  CHECK(unasked.result().state() == future_state::failed);
}

TEST_CASE("a pool refuses bad options and empty callables") {
  CHECK(thrown_kind([] { thread_pool({.threads = 1025}); }) == "argument");
  CHECK(thrown_kind([] { thread_pool({.max_queued = 0}); }) == "argument");
  const thread_pool pool;
  CHECK(error_kind_of(pool.submit(std::function<void()>())) == "argument");
  CHECK(error_kind_of(pool.try_submit(static_cast<int (*)()>(nullptr))) == "argument");
  CHECK(error_kind_of(blocking(unique_function<void(token)>())) == "argument");
  CHECK(message_of(blocking([] {})).starts_with("blocking: this thread has no loop"));
}

TEST_CASE("a pool runs as much at once as it has threads, and no more") {
  const thread_pool pool({.threads = 3});
  std::barrier together(3);
  std::vector<xfuture<std::thread::id>> runs(30);
  for (auto& each : runs) each = pool.submit([&] { return together.arrive_and_wait(), std::this_thread::get_id(); });
  std::set<std::thread::id> threads;
  for (const auto& each : runs) threads.insert(each.get());
  CHECK(threads.size() == 3);
}

TEST_CASE("a pool's queue is bounded") {
  const loop own;
  std::vector<int> order;
  const auto note = [&](int number) { return [&order, number] { order.push_back(number); }; };
  const thread_pool pool({.threads = 1, .max_queued = 2});
  const gate busy;
  const auto running = busy.occupy(pool);
  const std::array queued = {pool.submit(note(1)), pool.try_submit(note(2))};
  std::vector<int> expected = {1, 2, 3};

  SECTION("try_submit fails at once") {
    const auto refused = pool.try_submit(note(0));
    CHECK(refused.done());
    CHECK(error_kind_of(refused) == "again");
    busy.opened.set();
  }
  SECTION("a coroutine may not wait for room") {
    const auto refused = spawn([&]() -> xfuture<void> { co_await pool.submit(note(0)); });
    CHECK(error_kind_of(refused) == "state");
    CHECK(message_of(refused).find("try_submit") != std::string::npos);
    busy.opened.set();
  }
  SECTION("submit drives an idle loop until there is room") {
    const auto opener = spawn([&] { return busy.opened.set(), resolved(); });
    static_cast<void>(pool.submit(note(0)));
    CHECK(running.done());
    expected = {1, 2, 0, 3};
  }
  SECTION("cancelling queued work makes room") {
    queued[0].cancel();
    CHECK(queued[0].state() == cancelled);
    CHECK(pool.try_submit(note(0)).state() == pending);
    busy.opened.set();
    expected = {2, 0, 3};
  }
  pool.submit(note(3)).get();
  CHECK(order == expected);
}

TEST_CASE("plain threads wait for room, and all their work runs") {
  int runs = 0;
  const thread_pool pool({.threads = 1, .max_queued = 1});
  const auto flood = [&] {
    for (int count = 0; count < 500; ++count) static_cast<void>(pool.submit([&] { ++runs; }));
  };
  {
    const std::array threads = {std::jthread(flood), std::jthread(flood), std::jthread(flood)};
  }
  CHECK(pool.submit([&] { return runs; }).get() == 1500);
}

TEST_CASE("a pool's own thread does not wait for room") {
  const thread_pool pool({.threads = 1, .max_queued = 1});
  const auto nested = pool.submit([&] {
    const auto fits = pool.submit([] {});
    return error_kind_of(pool.submit([] {}));
  });
  CHECK(nested.get() == "state");
}

TEST_CASE("cancelling signals running work, which decides how it ends") {
  const thread_pool pool;
  const gate busy;
  const auto confirms = busy.occupy(pool);
  confirms.cancel();
  CHECK(ending_of(confirms) == cancelled);

  busy.entered.reset();
  const auto declines = pool.submit([&](const token& stop) { return thrown_kind([&] { busy.work()(stop); }); });
  busy.entered.wait().get();
  declines.cancel();
  CHECK(declines.get() == "cancelled");
}

TEST_CASE("work's captures are destroyed before its result is published") {
  const thread_pool pool({.threads = 1});
  const gate busy;
  const auto running = busy.occupy(pool);
  const int way = GENERATE(0, 1, 2);
  xfuture<void> outcome;
  future_state seen = closed;
  outcome = pool.submit([way, capture = on_destruction([&] { seen = outcome.state(); })] {
    if (way == 1) broken().raise();
  });
  if (way == 2) outcome.cancel();
  busy.opened.set();
  CHECK(outcome.result().state() == std::array{future_state::resolved, future_state::failed, cancelled}[way]);
  CHECK(seen == pending);
}

TEST_CASE("when a cancel races a worker, the future tells whether the work ran") {
  const thread_pool pool({.threads = 1});
  std::atomic<bool> held = false;
  bool ran = false;
  xfuture<void> raced;
  race(
      [&] {
        ran = false;
        held = true;
        static_cast<void>(pool.submit([&] { held.wait(true); }));
        raced = pool.submit([&] { ran = true; });
      },
      [&] {
        const future_state ending = ending_of(raced);
        pool.submit([] {}).get();
        return ending == (ran ? future_state::resolved : cancelled);
      },
      [&] { held = false, held.notify_one(); }, [&] { raced.cancel(); });
}

TEST_CASE("destroying a pool cancels its work, joins its threads and ends a wait for room") {
  const loop own;
  std::atomic<bool> thread_ended = false;
  std::optional<thread_pool> pool(std::in_place, thread_pool_options{.threads = 1, .max_queued = 1});
  pool->submit([&] { report_thread_end(thread_ended); }).get();
  const auto running = gate().occupy(*pool);
  const auto queued = pool->submit([] {});
  const auto destroyer = spawn([&] { return pool.reset(), resolved(); });
  CHECK(pool->submit([] {}).state() == closed);
  CHECK(running.state() == cancelled);
  CHECK(queued.state() == cancelled);
  CHECK(thread_ended);
}

TEST_CASE("a pool can be destroyed by its own work") {
  auto pool = std::make_unique<thread_pool>();
  pool->submit([&] { pool.reset(); }).get();
  CHECK(pool == nullptr);
}

TEST_CASE("a failed allocation fails one submission and leaves the pool usable") {
  const loop own;
  const thread_pool pool({.threads = 1, .max_queued = 1});
  const bool on_pool = GENERATE(true, false);
  const auto capture = std::make_shared<int>(7);
  const auto work = [capture, too_large_to_inline = std::array<char, 64>()] {
    return *capture + too_large_to_inline[0];
  };
  xfuture<int> outcome;
  const auto failures = fail_each_allocation([&] { outcome = on_pool ? pool.try_submit(work) : blocking(work); },
                                             [&](bool failed) {
                                               if (outcome.valid()) {
                                                 const result<int> ended = std::exchange(outcome, {}).result();
                                                 CHECK((ended || (failed && ended.error().is(error_kind::memory))));
                                               }
                                               CHECK(capture.use_count() == 2);
                                             });
  CHECK(failures >= 4);
}

TEST_CASE("blocking never holds up the loop, however much work waits") {
  const loop own;
  std::latch all_busy(blocking_threads);
  const gate busy;
  std::atomic<int> started = 0;
  std::vector<xfuture<void>> calls(3000);
  spawn([&]() -> xfuture<void> {
    for (auto& call : calls) {
      call = blocking([&](const token& stop) {
        if (started++ < blocking_threads) all_busy.count_down();
        busy.work()(stop);
      });
    }
    co_return;
  }).get();
  all_busy.wait();
  run_queued();
  CHECK(started == blocking_threads);
  calls.back().cancel();
  CHECK(calls.back().state() == cancelled);
  calls.pop_back();
  busy.opened.set();
  CHECK(std::ranges::all_of(calls, [](const auto& call) { return ending_of(call) == future_state::resolved; }));
}

TEST_CASE("a stopping loop lets clean-up block, and then cancels what is left and joins the threads") {
  std::atomic<bool> thread_ended = false;
  loop own;
  const gate busy;
  const auto left = blocking([&](const token& stop) {
    report_thread_end(thread_ended);
    thrown_kind([&] { busy.work()(stop); });
    return ending_of(own.drain());  // which only a turning loop ends
  });
  const auto cleaning = spawn([]() -> xfuture<int> {
    co_await settle(forever());
    co_return co_await shield(blocking([] { return 7; }));
  });
  busy.entered.wait().get();
  run_queued();
  own.stop();
  CHECK(cleaning.get() == 7);
  CHECK(left.get() == future_state::resolved);
  CHECK(thread_ended);
  CHECK(run([] { return blocking([] { return 8; }); }) == 8);
}

TEST_CASE("the threads behind blocking end when they are idle, and start again") {
  const loop own;
  const event ended;
  blocking([ended] { static thread_local const auto at_exit = on_destruction([ended] { ended.set(); }); }).get();
  CHECK(ended.wait().wait_for(30s) == wait_status::ok);
  CHECK(blocking([] { return 1; }).get() == 1);
}

TEST_CASE("a runtime's loops share one pool, which ends with the runtime") {
  std::atomic<bool> thread_ended = false;
  runtime loops(2);
  const auto refusal = [&] { return report_thread_end(thread_ended), thrown_kind([&] { loops.stop(); }); };
  CHECK(loops.spawn([&] { return blocking(refusal); }).get() == "state");

  const gate busy;
  std::latch all_busy(blocking_threads);
  const auto hold = [&](const token& stop) { all_busy.count_down(), busy.work()(stop); };
  for (int count = 0; count < blocking_threads; ++count) {
    loops.at(0).spawn([&] { return static_cast<void>(blocking(hold)), resolved(); }).get();
  }
  all_busy.wait();
  xfuture<void> from_the_other;
  loops.at(1).spawn([&] { return from_the_other = blocking([] {}), resolved(); }).get();
  from_the_other.cancel();
  CHECK(from_the_other.state() == cancelled);
  loops.stop();
  CHECK(thread_ended);
}

struct scratch_folder {
  scratch_folder() { REQUIRE(::mkdtemp(folder.data()) != nullptr); }
  ~scratch_folder() { fs::remove_all(folder); }

  std::ptrdiff_t descriptors() const {
    return std::ranges::count_if(fs::directory_iterator("/proc/self/fd"), [&](const fs::directory_entry& entry) {
      std::error_code gone;
      return fs::equivalent(entry.path(), path, gone);
    });
  }
  std::string contents() const { return read_file(path).get().text(); }

  std::string folder = fs::temp_directory_path() / "xfuture-XXXXXX";
  std::string path;
};

struct with_files : scratch_folder {
  with_files() { path = folder + "/data"; }
  file open(file_mode mode) const { return file::open(path, {.mode = mode}).get(); }

  loop own;
};

TEST_CASE_METHOD(with_files, "a file is read and written at offsets") {
  const file data = file::open(path, {.mode = file_mode::create, .permissions = 0600}).get();
  CHECK(data.path() == path);
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  data.write_at(0, "hello world").get();
  data.write_at(6, "there!").get();
  data.sync().get();
  CHECK(data.size().get() == 12);
  CHECK(data.read_at(4, 3).get().text() == "o t");
  CHECK(data.read_at(6, 1 << 30).get().text() == "there!");
  CHECK(data.read_at(12, 1).get().empty());
  CHECK(data.read_at(99, 1 << 20).get().empty());
  CHECK(data.read_at(0, 0).get().empty());

  const std::uint64_t far = std::uint64_t{5} << 30;
  data.write_at(far, "far").get();
  CHECK(data.size().get() == far + 3);
  CHECK(data.read_at(far - 1, 9).get().text() == std::string("\0far", 4));
}

TEST_CASE_METHOD(with_files, "a file's mode decides what becomes of its contents") {
  open(file_mode::update).write_at(0, "first").get();
  open(file_mode::update).write_at(0, "w").get();
  CHECK(contents() == "wirst");
  CHECK(file::open(path, {.mode = file_mode::create}).result().error().code() == std::errc::file_exists);
  CHECK(message_of(open(file_mode::read).write_at(0, "x")) ==
        "write " + path + ": the file was opened only for reading");
  CHECK(open(file_mode::replace).size().get() == 0);
}

TEST_CASE_METHOD(with_files, "whole files are written and read, within a limit") {
  std::string large((5 << 20) + 1, ' ');
  std::ranges::generate(large, [next = 0]() mutable { return static_cast<char>(next++ % 251); });
  write_file(path, large).get();
  CHECK((contents() == large));
  write_file(path, "short", {.sync = true}).get();
  CHECK(read_file(path, {.max_size = 5}).get().text() == "short");
  CHECK(message_of(read_file(path, {.max_size = 4})) == "read " + path + ": the file is over the limit of 4 bytes");
  write_file(path, {}).get();
  CHECK(read_file(path, {.max_size = 0}).get().empty());

  CHECK(read_file("/proc/self/status").get().text().ends_with('\n'));
  CHECK(error_kind_of(read_file("/dev/zero", {.max_size = 200'000})) == "range");
}

TEST_CASE_METHOD(with_files, "a file's errors name the path and the cause") {
  CHECK(error_kind_of(file::open(path)) == "not_found");
  CHECK(message_of(read_file(path)) == "open " + path + ": No such file or directory");
  CHECK(message_of(read_file(folder)) == "open " + folder + ": it is a directory");
  CHECK(message_of(write_file(folder, "x")) == "open " + folder + ": it is a directory");
  CHECK(message_of(write_file("/dev/full", "x")) == "write /dev/full: No space left on device");
  CHECK(error_kind_of(write_file(path + '\0' + ".txt", "x")) == "argument");
  CHECK(error_kind_of(read_file("/dev/null", {.max_size = SIZE_MAX})) == "range");

  const file data = open(file_mode::create);
  CHECK(error_kind_of(data.read_at(0, SIZE_MAX)) == "range");
  CHECK(error_kind_of(data.read_at(UINT64_MAX, 1)) == "range");
  CHECK(error_kind_of(data.write_at(INT64_MAX, "x")) == "range");
  std::string without_loop;
  std::jthread([&] { without_loop = error_kind_of(data.size()); }).join();
  CHECK(without_loop == "state");

  const std::string pipe = folder + "/pipe";
  REQUIRE(::mkfifo(pipe.c_str(), 0600) == 0);
  CHECK(message_of(file::open(pipe)) == "open " + pipe + ": it is a pipe, which has no offsets");
}

TEST_CASE_METHOD(with_files, "size and close wait for earlier operations, and later ones find the file closed") {
  const file data = open(file_mode::create);
  std::vector<xfuture<void>> writes(200);
  for (std::size_t at = 0; at < writes.size(); ++at) writes[at] = data.write_at(at, "x");
  const auto size = data.size();
  const auto closing = data.close();
  const auto late = data.read_at(0, 1);
  CHECK(size.get() == 200);
  closing.get();
  CHECK(descriptors() == 0);
  CHECK(message_of(late) == "read " + path + ": the file has been closed");
  CHECK(error_kind_of(data.sync()) == "closed");
  CHECK(ending_of(data.close()) == future_state::resolved);
  CHECK(contents() == std::string(200, 'x'));
}

TEST_CASE_METHOD(with_files, "a cancelled file operation changes nothing, and a dropped file closes") {
  {
    const file data = open(file_mode::create);
    // One that has had to wait keeps its turn until the loop runs. The pool may finish one before it has to.
    xfuture<void> ahead = data.sync();
    while (ahead.state() == future_state::resolved) ahead = data.sync();
    const std::array dropped = {data.write_at(0, "x"), data.close()};
    for (const auto& each : dropped) each.cancel();
    for (const auto& each : dropped) CHECK(ending_of(each) == cancelled);
    CHECK(data.size().get() == 0);
    CHECK(descriptors() == 1);
  }
  own.stop();
  CHECK(descriptors() == 0);
}

TEST_CASE_METHOD(with_files, "a failed allocation leaves a file usable") {
  write_file(path, "kept").get();
  const file data = open(file_mode::read);
  xfuture<bytes> outcome;
  const auto failures = fail_each_allocation([&] { outcome = data.read_at(0, 9); },
                                             [&](bool failed) {
                                               if (outcome.valid()) {
                                                 const result<bytes> ended = std::exchange(outcome, {}).result();
                                                 CHECK((ended ? ended->text() == "kept" : failed));
                                               }
                                               CHECK(data.size().get() == 4);
                                             });
  CHECK(failures >= 3);
}

}  // namespace
}  // namespace xf::test
