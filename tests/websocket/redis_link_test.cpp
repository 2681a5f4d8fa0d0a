// One connection to a Redis that misbehaves.
#include "websocket/src/redis/redis_link.hpp"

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
