// A loop on the user's io_context, and operations that cross between Asio and futures.
#include <filesystem>
#include <latch>

#include <asio/co_spawn.hpp>
#include <asio/local/connect_pair.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/write.hpp>

#include <xfuture/asio.hpp>
#include <xfuture/net.hpp>

#include "tests/core/helpers.hpp"

namespace xf::test {
namespace {

struct hosted {
  asio::io_context context;
  loop own{context};

  /// Returns once neither has anything left to do.
  void run() {
    context.restart();
    context.run();
  }
  void poll() {
    context.restart();
    context.poll();
  }
};

struct connected {
  explicit connected(asio::io_context& context) : near(context), far(context) { asio::local::connect_pair(near, far); }

  asio::local::stream_protocol::socket near;
  asio::local::stream_protocol::socket far;
};

asio::awaitable<int> await_in_asio(xfuture<int> awaited) {
  co_return co_await async_wait(std::move(awaited), asio::use_awaitable);
}

TEST_CASE("a hosted loop runs only inside its context, which runs for as long as the loop has work") {
  hosted host;
  host.run();
  const auto gate = make_promise<int>();
  std::jthread producer;
  const auto job = spawn([&] {
    sleep(1ms).get();
    producer = std::jthread([&] { gate.promise.resolve(1); });
    return gate.future.get() + blocking([] { return 2; }).get();
  });
  CHECK_THROWS_WITH(job.get(), Catch::Matchers::StartsWith("wait: get() and wait() cannot block on the thread"));
  host.run();
  CHECK(job.get() == 3);
  const auto asleep = sleep(1ms);
  const auto work = blocking([] {});
  host.run();
  CHECK((asleep.done() && work.done()));
}

TEST_CASE("a hosted loop and Asio's own handlers wake each other, and neither starves") {
  hosted host;
  const auto spinner = spawn([] {
    for (;;) this_job::yield();
  });
  const auto distant = sleep(1h);
  asio::steady_timer timer(host.context, 1ms);
  xfuture<void> sooner;
  timer.async_wait([&](std::error_code /*failure*/) {
    spinner.cancel();
    sooner = spawn([&] {
      sleep(1ms).get();
      distant.cancel();
    });
  });
  host.run();
  CHECK(spinner.state() == cancelled);
  CHECK(sooner.state() == future_state::resolved);
}

TEST_CASE("other threads spawn on a hosted loop while it sleeps") {
  hosted host;
  const auto keeper = spawn(forever);
  int sum = 0;
  const std::jthread other([&] {
    for (int round = 0; round < 500; ++round) sum += host.own.spawn([] { return 1; }).get();
    keeper.cancel();
  });
  host.run();
  CHECK(sum == 500);
}

TEST_CASE("a hosted loop carries listeners and streams") {
  hosted host;
  const std::string sent(std::size_t{4} * 1024 * 1024, 'x');
  const auto echoed = spawn([&] {
    const net::listener door = net::listen("127.0.0.1:0");
    const auto server = spawn([&] {
      const net::stream peer = door.accept().get();
      while (auto data = peer.receive().get()) peer.send(std::move(*data)).get();
    });
    const net::stream client = net::dial(door.local()).get();
    const auto sender = spawn([&] {
      client.send(bytes(sent)).get();
      client.shutdown_write().get();
    });
    std::string received;
    while (const auto data = client.receive().get()) received += data->view();
    gather(server, sender).get();
    return received == sent;
  });
  host.run();
  CHECK(echoed.get());
}

TEST_CASE("a hosted loop waits on its context's reactor, and has none of its own") {
  const auto reactors = [] {
    int count = 0;
    for (const auto& each : std::filesystem::directory_iterator("/proc/self/fd")) {
      std::error_code gone;
      if (std::filesystem::read_symlink(each, gone) == "anon_inode:[eventpoll]") ++count;
    }
    return count;
  };
  const int before = reactors();
  hosted host;
  const net::listener door = net::listen("127.0.0.1:0");
  const auto ends = gather(door.accept(), net::dial(door.local()));
  while (!ends.done()) host.context.run_one();
  CHECK(reactors() == before + 1);
}

TEST_CASE("a hosted loop that stops still waits for its sockets, and for other threads") {
  const runtime other(1);
  const net::listener door = other.spawn([] { return resolved(net::listen("127.0.0.1:0")); }).get();
  const auto answering = other.spawn([door] {
    const net::stream peer = door.accept().get();
    peer.send(peer.receive_until("?").get().value()).get();
  });
  hosted host;
  bool connected = false;
  std::string answer;
  const auto job = spawn([&] {
    const net::stream peer = net::dial(door.local()).get();
    const auto cleanup = on_destruction([&] {
      shield(other.spawn([] { sleep(1ms).get(); })).get();
      shield(peer.send("still there?")).get();
      answer = shield(peer.receive_until("?")).get().value().text();
    });
    connected = true;
    forever().get();
  });
  while (!connected) host.context.run_one();
  host.own.stop();
  CHECK(answer == "still there?");
  answering.get();
}

TEST_CASE("misusing a hosted loop gives an error") {
  asio::io_context context;
  CHECK(thrown_kind([&] { loop(context, {.driver = driver::uring}); }) == "unsupported");
  loop own(context);
  CHECK(thrown_kind([&] { own.step(); }) == "state");
  const auto queued = spawn([] { FAIL_CHECK("it ran"); });
  std::string elsewhere;
  std::jthread([&] { elsewhere = thrown_kind([&] { context.run(); }); }).join();
  CHECK(elsewhere == "state");
}

TEST_CASE("a hosted loop stops without running its context, which goes on without it") {
  hosted host;
  const auto job = spawn([] {
    const auto local = on_destruction([] { shield(sleep(1ms)).get(); });
    sleep(1h).get();
  });
  host.poll();
  bool handler_ran = false;
  asio::post(host.context, [&] { handler_ran = true; });
  host.own.stop();
  CHECK(job.state() == cancelled);
  CHECK_FALSE(handler_ran);
  host.run();
  CHECK(handler_ran);
}

TEST_CASE("a stop ends the tasks that wait for its own context, whose operations then touch nothing") {
  const runtime other_thread(1);
  hosted host;
  connected sockets(host.context);
  const auto read = [&](std::string& into) { return sockets.near.async_read_some(asio::buffer(into), use_xfuture); };
  std::string second_ending;
  const auto job = spawn([&] {
    std::string local(100, ' ');
    const auto cleanup = on_destruction([&] { second_ending = error_kind_of(shield(read(local))); });
    gather(read(local), sleep(1h)).get();
  });
  host.poll();
  const auto unawaited = std::make_unique<asio::steady_timer>(host.context, 1h)->async_wait(use_xfuture);
  host.own.stop();
  CHECK(job.state() == cancelled);
  CHECK(second_ending == "closed");
  CHECK(unawaited.state() == closed);
  asio::write(sockets.far, asio::buffer("x", 1));
  host.run();
  CHECK(sockets.near.available() == 1);
}

TEST_CASE("use_xfuture gives an operation's values, or its error") {
  hosted host;
  connected sockets(host.context);
  std::array<char, 8> buffer{};
  const auto read = [&] { return sockets.near.async_read_some(asio::buffer(buffer), use_xfuture); };
  const auto several = [](auto handler) { std::move(handler)(std::error_code(), 1, std::string("two")); };
  const auto throwing = [](auto /*handler*/) { throw std::domain_error("foreign"); };
  use_xfuture_t token;
  const auto job = spawn([&] {
    asio::post(host.context, use_xfuture).get();
    const xfuture<std::size_t> reading = read();
    CHECK(asio::async_write(sockets.far, asio::buffer("abc", 3), use_xfuture).get() == 3);
    CHECK(reading.get() == 3);
    sockets.far.close();
    CHECK(read().result().error().code() == asio::error::eof);
    const auto interrupted = asio::steady_timer(host.context, 1h).async_wait(use_xfuture);
    CHECK(ending_of(interrupted) == future_state::failed);
    CHECK(error_kind_of(interrupted) == "cancelled");
    CHECK(asio::async_initiate<use_xfuture_t, void(std::error_code, int, std::string)>(several, token).get() ==
          std::tuple(1, std::string("two")));
    CHECK_THROWS_AS((asio::async_initiate<use_xfuture_t, void()>(throwing, token).get()), std::domain_error);
  });
  host.run();
  job.get();
}

TEST_CASE("cancelling a task cancels the Asio operation that it waits for") {
  hosted host;
  asio::steady_timer timer(host.context, 1h);
  const auto job = spawn([&] { timeout(timer.async_wait(use_xfuture), 1ms).get(); });
  host.run();
  CHECK(error_kind_of(job) == "timeout");
}

TEST_CASE("use_xfuture needs no loop, may be cancelled from any thread as it ends, and closes with its context") {
  xfuture<void> left;
  {
    asio::io_context context;
    asio::steady_timer timer(context);
    {
      const auto busy =
          std::make_unique<asio::executor_work_guard<asio::io_context::executor_type>>(context.get_executor());
      const std::jthread runner([&] { context.run(); });
      xfuture<void> waiting;
      race(
          [&] {
            std::latch started(1);
            asio::post(context, [&] {
              timer.expires_after(20us);
              waiting = timer.async_wait(use_xfuture);
              started.count_down();
            });
            started.wait();
          },
          [&] { return ending_of(waiting) == cancelled || waiting.state() == future_state::resolved; },
          [&] { waiting.cancel(); });
      busy->reset();
    }
    left = timer.async_wait(use_xfuture);
  }
  CHECK(left.state() == closed);
}

TEST_CASE("async_wait gives a future's value or failure on the handler's executor, and keeps that running") {
  asio::io_context context;
  const auto gate = make_promise<int>();
  const auto value = asio::co_spawn(context, await_in_asio(gate.future), use_xfuture);
  const auto ready = asio::co_spawn(context, await_in_asio(resolved(2)), use_xfuture);
  const auto failure = asio::co_spawn(context, await_in_asio(failed<int>(broken())), use_xfuture);
  std::thread::id ended_on;
  const listener noting(value, [&] { ended_on = std::this_thread::get_id(); });
  context.poll();
  CHECK_FALSE(context.stopped());
  const std::jthread producer([&] { gate.promise.resolve(1); });
  context.run();
  CHECK(value.get() + ready.get() == 3);
  CHECK(ended_on == std::this_thread::get_id());
  CHECK(message_of(failure) == "broken");
}

TEST_CASE("a request crosses from a future through an Asio coroutine to a future, which decides how it ends") {
  hosted host;
  const auto gate = make_promise<int>();
  const auto outer = asio::co_spawn(host.context, await_in_asio(gate.future), use_xfuture);
  host.poll();
  outer.cancel();
  host.poll();
  CHECK(gate.promise.token().requested());
  CHECK_FALSE(outer.done());
  const bool confirms = GENERATE(true, false);
  confirms ? gate.promise.cancel() : gate.promise.resolve(1);
  host.run();
  CHECK(outer.state() == (confirms ? cancelled : future_state::resolved));
}

}  // namespace
}  // namespace xf::test
