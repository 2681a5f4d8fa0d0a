#include "tests/redis/server.hpp"

namespace xf::redis::test {
namespace {

std::string next_of(const subscriber& listening) {
  const message heard = listening.receive().get();
  return heard.pattern + '|' + heard.channel + '|' + heard.payload;
}

TEST_CASE_METHOD(with_redis, "a subscriber hears its channels and patterns in order, until it leaves them") {
  std::optional<subscriber> news(cache);
  const xfuture<message> abandoned = news->receive();
  news->subscribe("a").get();
  news->psubscribe("b.*").get();
  abandoned.cancel();
  CHECK(ending_of(abandoned) == cancelled);
  for (const char* name : {"a", "c", "b.1"}) cache.call("PUBLISH", name, "hello").get();
  news->unsubscribe("a").get();
  CHECK(cache.call<int>("PUBLISH", "a", "unheard").get() == 0);
  cache.call("PUBLISH", "b.2", "").get();
  for (const char* expected : {"|a|hello", "b.*|b.1|hello", "b.*|b.2|"}) CHECK(next_of(*news) == expected);
  news->punsubscribe("b.*").get();
  CHECK(figure("pubsub_patterns") == 0);

  news.reset();
  until([&] { return figure("connected_clients") == 2; });
}

TEST_CASE("a subscriber works on a plain thread") {
  const server redis;
  const client cache(redis.url());
  const subscriber news(cache);
  news.subscribe("a").get();
  cache.call("PUBLISH", "a", "hello").get();
  CHECK(next_of(news) == "|a|hello");
}

TEST_CASE_METHOD(with_redis, "a subscription that is refused or cancelled adds nothing, and the others stay") {
  admin.call("ACL", "SETUSER", "ann", "on", ">sesame", "&a*", "+@pubsub").get();
  const subscriber news(client("redis://ann:sesame@" + redis.address()));
  news.subscribe("a").get();
  CHECK(error_kind_of(news.subscribe("secret")) == "permission");
  redis.freeze();
  const xfuture<void> joining = news.subscribe("also");
  joining.cancel();
  CHECK(ending_of(joining) == cancelled);
  redis.thaw();
  news.subscribe("a").get();
  CHECK(admin.call<strings>("PUBSUB", "CHANNELS").get() == strings{"a"});
}

TEST_CASE_METHOD(with_redis, "a subscriber tells of a gap where it is, and then subscribes again") {
  const subscriber news(cache);
  news.subscribe("a").get();
  cache.call("PUBLISH", "a", "before").get();
  news.psubscribe("b*").get();
  redis.kill();
  CHECK(next_of(news) == "|a|before");
  CHECK_THAT(failure_of(news.receive()), Contains("closed: receive from Redis: messages may be missing"));
  CHECK(error_kind_of(news.receive()) == "again");
  redis.start();
  const xfuture<message> waiting = news.receive();
  until([&] { return figure("pubsub_channels") + figure("pubsub_patterns") == 2; });
  cache.call("PUBLISH", "a", "after").get();
  CHECK(waiting.get().payload == "after");
}

TEST_CASE_METHOD(with_redis, "a subscriber that falls behind by max_queued gets what it has, and then the gap") {
  const subscriber slow(client(redis.url(), {.max_queued = 3000}));
  slow.subscribe("a").get();
  for (const char letter : {'1', '2', '3'}) cache.call("PUBLISH", "a", std::string(1000, letter)).get();
  until([&] { return figure("pubsub_channels") == 0; });
  for (const char letter : {'1', '2'}) CHECK(slow.receive().get().payload.front() == letter);
  CHECK_THAT(failure_of(slow.receive()), Contains("range") && Contains("max_queued"));
}

}  // namespace
}  // namespace xf::redis::test
