// The hub's backplane. test_xfserve.py has its outages, its rights and its new options.
#include <xfuture/http/server.hpp>
#include <xfuture/websocket.hpp>
#include <xfuture/websocket/backplane.hpp>
#include <xfuture/websocket/redis.hpp>

#include "tests/redis/server.hpp"

namespace xf::redis::test {
namespace {

namespace ws = websocket;

constexpr std::size_t mebibyte = std::size_t{1024} * 1024;

xfuture<void> stay_in_topic(ws::hub topics, ws::socket peer) {
  const ws::subscription membership = topics.subscribe("t", peer);
  while (co_await peer.receive()) {
  }
}

std::ptrdiff_t count_of_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), std::filesystem::directory_iterator());
}

TEST_CASE_METHOD(with_redis, "hubs on a loop that they are given share a topic, and start no thread") {
  const std::ptrdiff_t threads_before = count_of_threads();
  const ws::redis_options options{.address = redis.address(), .loop = this_loop()};
  std::optional<ws::hub> one = ws::redis_hub(options);
  const ws::hub other = ws::redis_hub(options);
  CHECK(count_of_threads() <= threads_before);

  const auto join = [other](ws::socket peer) { return stay_in_topic(other, std::move(peer)); };
  const http::server site([join](const http::request& incoming) { return ws::accept(incoming, join); },
                          {.listen = "127.0.0.1:0"});
  const ws::socket member = ws::connect("ws://" + site.local().text()).get();
  until([&] { return figure("pubsub_channels") == 1; });
  one->publish("t", ws::message::binary("last words"));
  one.reset();
  CHECK(member.receive().get() == ws::message::binary("last words"));
  until([&] { return figure("connected_clients") == 3; });
  member.close().get();
}

TEST_CASE_METHOD(with_redis, "a hub first sends what was published, when it is dropped and when its loop stops") {
  const subscriber all(cache);
  all.subscribe("xfuture:t").get();
  ws::redis_hub({.address = redis.address()}).publish("t", ws::message::text("dropped"));
  std::jthread([&] {
    loop brief;
    const ws::hub topics = ws::redis_hub({.address = redis.address(), .loop = this_loop()});
    topics.publish("t", ws::message::text("stopped"));
    brief.stop();
  }).join();
  for (const char* expected : {"dropped", "stopped"}) CHECK(all.receive().get().payload.ends_with(expected));
}

TEST_CASE_METHOD(with_redis, "neither a burst nor the largest message makes Redis drop the hub that hears it") {
  const ws::hub topics = ws::redis_hub({.address = redis.address(), .max_queued = 512 * mebibyte, .loop = this_loop()});
  ws::backplane_of(topics)->join("t");
  until([&] { return figure("pubsub_channels") == 1; });
  const bytes largest(std::string(24 * mebibyte, 'x'));
  for (int count = 0; count < 3; ++count) topics.publish("t", ws::message::binary(largest));
  for (int count = 0; count < 500; ++count) topics.publish("t", ws::message::binary(largest.slice(0, 100'000)));
  topics.publish("t", ws::message::binary(std::string((24 * mebibyte) + 1, 'x')));
  until([&] { return figure("cmdstat_publish:calls") == 503 || log.lines.size() > 1; });
  CHECK(figure("total_connections_received") == 3);
  CHECK(std::exchange(log.lines, {}) == strings{"messages that passed max_message did not go to Redis: 1"});
}

TEST_CASE_METHOD(with_redis, "a message that would pass max_queued does not go to Redis, and the log says so") {
  const subscriber all(cache);
  all.subscribe("xfuture:t").get();
  {
    const ws::hub topics = ws::redis_hub({.address = redis.address(), .max_queued = 1000});
    // A message counts with its topic, and 128 bytes extra.
    topics.publish("t", ws::message::text(std::string(872, 'a')));
    topics.publish("t", ws::message::text(std::string(871, 'b')));
  }
  CHECK(all.receive().get().payload.ends_with("bbb"));
  CHECK(std::exchange(log.lines, {}) == strings{"messages that passed max_queued did not go to Redis: 1"});
}

TEST_CASE("a hub's options are checked, new ones as the first were, and need a hub that has Redis") {
  const ws::redis_options url{.address = "redis://ann:sesame@127.0.0.1:1"};
  CHECK_THROWS_WITH(ws::redis_hub(url), Contains("Redis options: the address is not of the form"));
  CHECK_THROWS_WITH(ws::redis_hub({.max_queued = (512 * mebibyte) + 1}), Contains("max_queued is not from 1 to 512"));
  CHECK_THROWS_WITH(ws::redis_hub({.max_message = 0}), Contains("max_message is not from 1 to 512 MiB"));
  CHECK_THROWS_WITH(ws::set_redis_options(ws::redis_hub({.address = "127.0.0.1:1"}), url), Contains("the address"));
  CHECK_THROWS_WITH(ws::set_redis_options(ws::hub(), {.address = "127.0.0.1:1"}),
                    "set Redis options: redis_hub did not make this hub");
}

}  // namespace
}  // namespace xf::redis::test
