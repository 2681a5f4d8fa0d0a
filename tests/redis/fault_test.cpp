// A Redis that restarts, kills connections, goes silent or stops being the primary.
#include <xfuture/net.hpp>

#include "tests/redis/server.hpp"

namespace xf::redis::test {
namespace {

TEST_CASE_METHOD(with_redis, "calls under way at a restart may have run, later ones have not, and then all is well") {
  const connection mine = cache.connect().get();
  const xfuture<reply> blocked = cache.call("BLPOP", "jobs", 0);
  until([&] { return figure("blocked_clients") == 1; });
  cache.call("PING").get();
  redis.freeze();
  const xfuture<reply> sent = cache.call("INCR", "a");
  const xfuture<reply> begun = mine.transaction({{"INCR", "a"}});
  CHECK(sent.wait_for(10ms) == wait_status::timeout);
  redis.kill();
  CHECK_THAT(failure_of(sent), Contains("closed: Redis INCR: it may have run"));
  CHECK_THAT(failure_of(blocked), Contains("closed: Redis BLPOP: it may have run"));
  CHECK_THAT(failure_of(begun), Contains("again: Redis transaction: it was not sent"));
  CHECK_THAT(failure_of(cache.call("INCR", "a")),
             Contains("again: Redis INCR: it was not sent: connect to Redis at " + redis.address()));

  redis.start();
  CHECK(cache.call<int>("INCR", "a").get() == 1);
  CHECK(cache.transaction<std::tuple<int>>({{"INCR", "a"}}).get() == std::tuple(2));
  CHECK(error_kind_of(mine.call("PING")) == "again");
}

TEST_CASE_METHOD(with_redis, "a command whose connection is killed behind it is not repeated") {
  // Redis closes a connection that has this much to receive, after it has run the command.
  admin.call("SETRANGE", "large", 2'000'000, "x").get();
  admin.call("CONFIG", "SET", "client-output-buffer-limit", "normal 1mb 0 0").get();
  const std::string_view script = "redis.call('INCR', 'a') return redis.call('GET', 'large')";
  CHECK_THAT(failure_of(cache.call("EVAL", script, 0)), Contains("closed: Redis EVAL: it may have run"));
  CHECK(cache.call<int>("GET", "a").get() == 1);
  CHECK_THAT(failure_of(cache.transaction({{"INCR", "a"}, {"GET", "large"}})), Contains("EXEC: it may have run"));
  CHECK(cache.call<int>("GET", "a").get() == 2);
}

TEST_CASE_METHOD(with_redis, "an idle connection that is killed costs no call") {
  cache.call("PING").get();
  cache.transaction({}).get();
  CHECK(admin.call<int>("CLIENT", "KILL", "TYPE", "normal").get() == 2);
  admin.call("PING").get();
  run_queued();
  CHECK(cache.call<int>("INCR", "a").get() == 1);
  CHECK(cache.transaction<std::tuple<int>>({{"INCR", "a"}}).get() == std::tuple(2));
}

TEST_CASE_METHOD(with_redis, "a silent Redis is noticed by every kind of call, and its late replies go to none") {
  const client hasty(redis.url(), {.timeout = short_timeout});
  const subscriber news(hasty);
  news.subscribe("news").get();
  const xfuture<reply> blocked = hasty.call("BLPOP", "jobs", 0);
  const xfuture<reply> given_up = hasty.call("BLPOP", "jobs", 0);
  until([&] { return figure("blocked_clients") == 2; });
  redis.freeze();
  given_up.cancel();
  CHECK(failure_of(hasty.call("ECHO", "late")) ==
        "timeout: Redis ECHO: it may have run: read from Redis: it did not answer in time");
  CHECK(error_kind_of(blocked) == "timeout");
  CHECK_THAT(failure_of(given_up), Contains("it may have run"));
  CHECK_THAT(failure_of(news.receive()), Contains("messages may be missing") && Contains("did not answer"));
  redis.thaw();
  CHECK(hasty.call<std::string>("ECHO", "fresh").get() == "fresh");
}

TEST_CASE_METHOD(with_redis, "a server that has become a replica is left, so that its name can lead to the primary") {
  const server primary;
  const int first_id = cache.call<int>("CLIENT", "ID").get();
  admin.call("REPLICAOF", "127.0.0.1", primary.address().substr(10)).get();
  const xfuture<reply> refused = cache.call("SET", "a", 1);
  CHECK(cache.call<int>("CLIENT", "ID").get() == first_id);
  CHECK(code_of(refused.result().error()) == "READONLY");
  CHECK(cache.call<int>("CLIENT", "ID").get() != first_id);
}

TEST_CASE("callers who try again at once cause ten attempts to connect in a second") {
  const test_loop own;
  const net::test_network network;
  const client cache("redis://192.0.2.1");
  for (int count = 0; count < 11; ++count) CHECK(error_kind_of(cache.call("PING")) == "again");
  CHECK(own.elapsed() >= 1s);
  CHECK(own.elapsed() < 1100ms);
}

TEST_CASE("Redis has the timeout to log a client in, and for each pause in a reply, however many calls follow") {
  test_loop own;
  const net::test_network network;
  const net::listener redis = net::listen("192.0.2.1:6379");
  CHECK_THAT(failure_of(client("redis://:sesame@192.0.2.1").call("PING")), Contains("again") && Contains("in time"));
  CHECK(own.elapsed() == 10s);
  redis.accept().get();

  const client cache("redis://192.0.2.1");
  const xfuture<std::string> slow = cache.call<std::string>("GET", "a");
  const net::stream far = redis.accept().get();
  for (const char* piece : {"$2\r", "\na", "b\r", "\n"}) {
    own.advance(9900ms);
    far.send(piece).get();
  }
  CHECK(slow.get() == "ab");

  std::vector<xfuture<reply>> unanswered;
  for (int second = 0; second < 13; ++second) {
    unanswered.push_back(cache.call("PING"));
    own.advance(1s);
    if (second < 9) CHECK_FALSE(unanswered[0].done());
  }
  CHECK(unanswered[0].done());
  for (const xfuture<reply>& each : unanswered) CHECK(error_kind_of(each) == "timeout");
}

}  // namespace
}  // namespace xf::redis::test
