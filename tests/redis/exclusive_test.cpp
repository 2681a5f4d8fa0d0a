// Blocking commands, transactions and connections of one's own.
#include <random>

#include "tests/redis/server.hpp"
#include "tests/support/sanitized.hpp"

namespace xf::redis::test {
namespace {

using popped = std::optional<std::pair<std::string, int>>;

xfuture<void> move_money(client bank, unsigned seed) {
  std::minstd_rand random(seed);
  for (;;) {
    const std::string from = std::to_string(random() % 8);
    const std::string to = std::to_string(random() % 8);
    const auto amount = random() % 100;
    std::vector<command> transfer = {{"DECRBY", from, amount}, {"INCRBY", to, amount}, {"INCR", "transfers"}};
    const clock::duration limit = std::chrono::microseconds(1 << (random() % 21));
    co_await settle(xf::timeout(bank.transaction<void>(std::move(transfer)), limit));
    if (this_task::token().requested()) co_return;
  }
}

TEST_CASE_METHOD(with_redis, "a blocking command holds up no other call, and its connection is used again") {
  const xfuture<popped> waiting = cache.call<popped>("blpop", "jobs", 0);
  const xfuture<reply> reading = cache.call("XREAD", "BLOCK", 0, "STREAMS", "events", "0");
  until([&] { return figure("blocked_clients") == 2; });
  cache.call("RPUSH", "jobs", 7).get();
  cache.call("XADD", "events", "*", "a", 1).get();
  CHECK(waiting.get()->second == 7);
  CHECK(reading.get().kind() == reply_kind::list);
  CHECK(cache.call<popped>("BLPOP", "jobs", 0.001).get() == std::nullopt);
  CHECK(figure("total_connections_received") == 4);
}

TEST_CASE_METHOD(with_redis, "a blocking command may wait longer than the timeout, after which an idle one closes") {
  const client hasty(redis.url(), {.timeout = short_timeout});
  const xfuture<popped> waiting = hasty.call<popped>("BLPOP", "jobs", 0);
  until([&] { return figure("cmdstat_ping:calls") >= 2; });
  admin.call("RPUSH", "jobs", 7).get();
  CHECK(waiting.get()->second == 7);
  until([&] { return figure("connected_clients") == 2; });
}

TEST_CASE_METHOD(with_redis, "when a cancelled blocking command has ended, Redis no longer holds it") {
  admin.call("ACL", "SETUSER", "ann", "on", ">sesame", "~*", "+@list").get();
  const client limited("redis://ann:sesame@" + redis.address());
  for (const client& each : {cache, limited}) {
    const xfuture<popped> waiting = each.call<popped>("BLPOP", "jobs", 0);
    until([&] { return figure("blocked_clients") == 1; });
    waiting.cancel();
    CHECK(ending_of(waiting) == cancelled);
    CHECK(figure("blocked_clients") == 0);
  }
}

TEST_CASE_METHOD(with_redis, "a cancel that races with a blocking pop loses no item") {
  std::mt19937 random(1);
  int taken = 0;
  const int rounds = sanitized ? 100 : 400;
  for (int round = 0; round < rounds; ++round) {
    const xfuture<popped> waiting = cache.call<popped>("BLPOP", "jobs", 0);
    if (round % 4 != 0)
      until([&] {
        return admin.call<std::string>("INFO", "clients").get().find("blocked_clients:1") != std::string::npos;
      });
    const bool cancels_first = random() % 2 == 0;
    if (cancels_first) waiting.cancel();
    for (auto steps = random() % 6; steps != 0; --steps) own.step_for(0s);
    const xfuture<reply> pushed = admin.call("RPUSH", "jobs", round);
    waiting.cancel();
    pushed.get();
    const bool is_taken = ending_of(waiting) == future_state::resolved;
    taken += is_taken ? 1 : 0;
    if (is_taken == admin.call<bool>("DEL", "jobs").get()) FAIL("the item of round " << round << " is lost or doubled");
  }
  CHECK(taken > 0);
  CHECK(taken < rounds);
}

TEST_CASE_METHOD(with_redis, "a transaction gives all its replies, or says whether it ran") {
  CHECK(cache.transaction<std::tuple<int, bool>>({{"INCR", "a"}, {"EXPIRE", "a", 60}}).get() == std::tuple(1, true));
  CHECK(cache.transaction<strings>({}).get().empty());
  CHECK_THAT(failure_of(cache.transaction<void>({{"INCR", "a"}, {"INCR"}})),
             Contains("none of it ran: Redis INCR: ERR wrong number of arguments"));
  CHECK_THAT(failure_of(cache.transaction<void>({{"INCR", "a"}, {"LPOP", "a"}})),
             Contains("it ran, but not all of it succeeded: command 2: WRONGTYPE"));
  CHECK(cache.call<int>("GET", "a").get() == 2);
  CHECK(figure("total_connections_received") == 3);
}

TEST_CASE_METHOD(with_redis, "no part of a transaction runs if MULTI or another part is refused") {
  admin.call("ACL", "SETUSER", "ann", "on", ">sesame", "~*", "+incr").get();
  CHECK(error_kind_of(client("redis://ann:sesame@" + redis.address()).transaction({{"INCR", "a"}})) == "permission");
  const client modest(redis.url(), {.max_queued = 1000});
  CHECK(error_kind_of(modest.transaction({{"INCR", "a"}, {"SET", "b", std::string(900, 'x')}})) == "again");
  CHECK(modest.transaction<std::tuple<int>>({{"EXISTS", "a"}}).get() == std::tuple(0));
}

TEST_CASE_METHOD(with_redis, "a change to a watched key stops a transaction, and is never silent") {
  const connection mine = cache.connect().get();
  const auto attempt = [&](bool is_disturbed) {
    mine.call("WATCH", "a").get();
    if (is_disturbed) cache.call("INCR", "a").get();
  };
  attempt(true);
  CHECK(mine.transaction<std::optional<reply>>({{"SET", "a", 100}}).get() == std::nullopt);
  attempt(true);
  CHECK_THAT(failure_of(mine.transaction<void>({{"SET", "a", 100}})), Contains("again") && Contains("watched key"));
  attempt(false);
  const xfuture<reply> done = mine.transaction({{"INCR", "a"}});
  CHECK(mine.call<int>("GET", "a").get() == 3);
  CHECK(done.get().as<std::vector<int>>() == std::vector{3});
}

TEST_CASE_METHOD(with_redis, "the next user of a connection finds nothing of the last one on it") {
  cache.connect().get().call("SELECT", 5).get();
  cache.connect().get().call("WATCH", "a").get();
  cache.call("SET", "a", 1).get();
  CHECK(cache.transaction<std::tuple<int>>({{"INCR", "a"}}).get() == std::tuple(2));

  redis.freeze();
  const xfuture<reply> begun = cache.transaction({{"INCR", "a"}});
  CHECK(begun.wait_for(10ms) == wait_status::timeout);
  begun.cancel();
  CHECK(ending_of(begun) == cancelled);
  redis.thaw();
  CHECK(cache.connect().get().call<int>("GET", "a").get() == 2);
}

TEST_CASE_METHOD(with_redis, "a connection of one's own works from a plain thread") {
  int seen = 0;
  std::jthread([&] {
    const connection mine = cache.connect().get();
    mine.transaction({{"RPUSH", "jobs", 7}}).get();
    seen = mine.call<popped>("BLPOP", "jobs", 0).get()->second;
  }).join();
  CHECK(seen == 7);
}

TEST_CASE_METHOD(with_redis, "with max_connections in use, others wait for one until the timeout") {
  const client scarce(redis.url(), {.timeout = short_timeout, .max_connections = 1});
  std::optional<connection> held = scarce.connect().get();
  CHECK(scarce.call<int>("INCR", "a").get() == 1);
  CHECK_THAT(failure_of(scarce.transaction({{"INCR", "a"}})), Contains("again") && Contains("max_connections"));
  const xfuture<reply> leaving = scarce.call("BLPOP", "jobs", 0);
  const xfuture<std::tuple<int>> waiting = scarce.transaction<std::tuple<int>>({{"INCR", "a"}});
  leaving.cancel();
  CHECK(ending_of(leaving) == cancelled);
  held.reset();
  CHECK(waiting.get() == std::tuple(2));
}

TEST_CASE_METHOD(with_redis, "money that 64 clients move still adds up, as they leave and are cut off at random") {
  const task_group clients;
  for (unsigned seed = 1; seed <= 64; ++seed) clients.add(move_money(cache, seed));
  const auto transfers = [&] { return admin.call<std::optional<int>>("GET", "transfers").get().value_or(0); };
  for (int round = 1; round <= (sanitized ? 3 : 10); ++round) {
    const int before = transfers();  // any more have come over connections that were made since the last cut
    until([&] { return transfers() >= before + 30; });
    CHECK(admin.call<int>("CLIENT", "KILL", "TYPE", "normal").get() > 0);
  }
  clients.cancel();
  clients.join().wait();
  int total = 0;
  for (const auto each : admin.call<std::vector<std::optional<int>>>("MGET", 0, 1, 2, 3, 4, 5, 6, 7).get()) {
    total += each.value_or(0);
  }
  CHECK(total == 0);
}

}  // namespace
}  // namespace xf::redis::test
