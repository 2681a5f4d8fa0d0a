// One connection to a Redis that misbehaves.
#include "websocket/src/redis/redis_link.hpp"

#include <thread>

#include <xfuture/net.hpp>

#include "tests/websocket/frames.hpp"

namespace xf::websocket::test {
namespace {

TEST_CASE("a ping waits behind a batch as large as max_queued, and does not end the link") {
  const loop own;
  const net::listener redis = net::listen("127.0.0.1:0");
  const redis_options options{.address = redis.local().text()};
  xfuture<detail::redis_link> opening = detail::redis_link::open(options);
  const net::stream far = redis.accept().get();
  far.send("+PONG\r\n").get();
  const detail::redis_link& link = opening.get();

  const std::array sends = {link.send(std::string(options.max_queued, 'x')), link.send("PING"), link.send("PING")};
  CHECK(sends.back().wait_for(20ms) == wait_status::timeout);
  far.abort();
  for (const auto& each : sends) static_cast<void>(each.result());
}

TEST_CASE("a reply may have 16 items or the size of max_queued, and is refused well past that size") {
  const loop own;
  const net::listener redis = net::listen("127.0.0.1:0");
  const redis_options options{.address = redis.local().text(), .max_queued = 500'000};
  const auto outcome_of = [&](const std::string& reply) {
    const xfuture<detail::redis_link> opening = detail::redis_link::open(options);
    const net::stream far = redis.accept().get();
    static_cast<void>(far.send(reply).result());
    return error_kind_of(opening);
  };
  std::string list = "*16\r\n";
  for (int count = 0; count < 16; ++count) list += ":1\r\n";
  CHECK(outcome_of(list) == "none");
  CHECK(outcome_of("$500000\r\n" + std::string(500'000, 'x') + "\r\n") == "none");
  CHECK(outcome_of("$4000000\r\n" + std::string(4'000'000, 'x') + "\r\n") == "range");
  CHECK_THROWS_WITH(redis_hub({.address = options.address, .max_queued = (std::size_t{512} << 20) + 1}),
                    "Redis options: max_queued is not from 1 to 512 MiB");
}

TEST_CASE("a message that would pass max_queued does not go to Redis, and the log says so") {
  const captured_log log;
  const loop own;
  const net::listener redis = net::listen("127.0.0.1:0");
  std::array<net::stream, 2> links;
  {
    const hub topics = redis_hub({.address = redis.local().text(), .max_queued = 1000});
    // A message counts with its topic, and 128 bytes extra.
    topics.publish("t", message::text(std::string(872, 'a')));
    topics.publish("t", message::text(std::string(871, 'b')));
    for (net::stream& link : links) {
      link = redis.accept().get();
      link.send("+PONG\r\n").get();
    }
    CHECK(links[1].receive_until(std::string(871, 'b')).get()->text().find("aaaaaaaa") == std::string::npos);
    links[1].send(":0\r\n").get();
  }
  CHECK(log.lines == strings{"messages that passed max_queued did not go to Redis: 1"});
}

TEST_CASE("a hub that is dropped first sends what was published") {
  const loop own;
  const net::listener redis = net::listen("127.0.0.1:0");
  const std::jthread program(
      [address = redis.local().text()] { redis_hub({.address = address}).publish("t", message::text("last words")); });
  std::array<net::stream, 2> links;
  for (net::stream& link : links) {
    link = xf::timeout(redis.accept(), 60s).get();
    link.send("+PONG\r\n").get();
  }
  REQUIRE(links[1].receive_until("last words").get());
  links[1].send(":0\r\n").get();
}

TEST_CASE("new options are checked as the first were, and need a hub that has Redis") {
  using Catch::Matchers::StartsWith;
  const redis_options url{.address = "redis://ann:sesame@127.0.0.1:1"};
  CHECK_THROWS_WITH(redis_hub(url), StartsWith("Redis options: the address is not of the form"));
  CHECK_THROWS_WITH(set_redis_options(redis_hub({.address = "127.0.0.1:1"}), url),
                    StartsWith("Redis options: the address"));
  CHECK_THROWS_WITH(set_redis_options(hub(), {.address = "127.0.0.1:1"}),
                    "set Redis options: redis_hub did not make this hub");
}

TEST_CASE("Redis has its timeout to take a connection, and half as long again to say something") {
  test_loop own;
  const net::test_network network;
  const net::listener redis = net::listen("192.0.2.1:6379", {.backlog = 1});
  const redis_options options{.address = redis.local().text(), .timeout = 10s};
  const xfuture<detail::redis_link> unanswered = detail::redis_link::open(options);
  const xfuture<detail::redis_link> untaken = detail::redis_link::open(options);
  for (const auto& [opening, wait] : {std::pair(untaken, 9990ms), std::pair(unanswered, 4980ms)}) {
    own.advance(wait);
    CHECK_FALSE(opening.done());
    own.advance(20ms);
    REQUIRE(opening.done());
    CHECK(error_kind_of(opening) == "timeout");
  }
}

TEST_CASE("a list that Redis would never send is refused before room is made for it") {
  const loop own;
  const net::listener redis = net::listen("127.0.0.1:0");
  const redis_options options{.address = redis.local().text()};
  const xfuture<detail::redis_link> opening = detail::redis_link::open(options);
  const net::stream far = redis.accept().get();
  far.send(GENERATE(as<std::string>(), "*17\r\n", "*2147483647\r\n", "*1\r\n*1\r\n")).get();
  CHECK_THROWS_WITH(opening.get(), "read from Redis: a reply is too large, or is a list of lists");
}

}  // namespace
}  // namespace xf::websocket::test
