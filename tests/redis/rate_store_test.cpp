// One rate limit for several processes, each of which is a router here.
#include <xfuture/http.hpp>

#include "tests/redis/server.hpp"

namespace xf::redis::test {
namespace {

http::router limited_by(http::rate_limit_options options) {
  options.key = [](const http::request& incoming) { return std::string(incoming.target()); };
  http::router app;
  app.use(http::rate_limit(options));
  app.get("/", [] { return http::text("home"); });
  return app;
}

int admitted_of(int count, const http::router& app, std::string_view target = "/") {
  std::vector<xfuture<http::response>> answers;
  for (int index = 0; index < count; ++index) answers.push_back(app(http::request("GET", target)));
  int admitted = 0;
  for (const xfuture<http::response>& each : answers) admitted += each.get().status() == 200 ? 1 : 0;
  return admitted;
}

TEST_CASE_METHOD(with_redis, "processes with one store let in one burst between them, and Redis sees no key") {
  const auto process = [&](std::string_view prefix) {
    const http::rate_store store = rate_store(client(redis.url()), prefix);
    return limited_by({.requests = 10, .period = 10h, .store = store, .store_timeout = 60s});
  };
  const http::router one = process("rate:");
  const http::router other = process("rate:");
  CHECK(admitted_of(6, one, "/?sesame") == 6);
  CHECK(admitted_of(6, other, "/?sesame") == 4);
  const http::response refused = one(http::request("GET", "/?sesame")).get();
  CHECK(refused.status() == 429);
  CHECK(std::stoi(std::string(*refused.header("retry-after"))) > 3500);

  const strings keys = admin.call<strings>("KEYS", "*").get();
  REQUIRE(keys.size() == 1);
  CHECK_THAT(keys[0], Catch::Matchers::Matches("rate:3600000000000:10:[0-9a-f]{32}"));
  CHECK(admin.call<int>("TTL", keys[0]).get() == Approx(36'000).margin(100));

  CHECK(admitted_of(12, process("apart:"), "/?sesame") == 10);
  const std::int64_t asked_before = figure("cmdstat_eval:calls");
  CHECK(admitted_of(1000, one, "/?flood") == 10);
  CHECK(figure("cmdstat_eval:calls") == asked_before + 10);
}

TEST_CASE_METHOD(with_redis, "a bucket fills with Redis's time, and needs only the rights in the manual") {
  admin.call("ACL", "SETUSER", "limits", "on", ">sesame", "~xfuture:rate:*", "+eval", "+time", "+get", "+set").get();
  const http::rate_store store = rate_store(client("redis://limits:sesame@" + redis.address()));
  const auto take = [&] { return store("a", 1h, 2).get(); };
  CHECK(take() == 0s);
  CHECK(take() == 0s);
  CHECK(take() > 59min);
  // As if that had been an hour and a half ago.
  const std::string key = admin.call<strings>("KEYS", "*").get().at(0);
  const std::string bucket = admin.call<std::string>("GET", key).get();
  admin.call("SET", key, std::to_string(std::stoll(bucket) - 5'400'000'000) + bucket.substr(bucket.find(' '))).get();
  CHECK(take() == 0s);
  const clock::duration wait = take();
  CHECK((wait > 29min && wait <= 30min));
  CHECK(store("fast", 1ns, 1'000'000'000).get() == 0s);
}

TEST_CASE("while its store fails or is slow, a process applies the limit alone and asks once a second") {
  const captured_log log;
  test_loop own;
  int questions = 0;
  std::function<xfuture<clock::duration>()> verdict = [] { return resolved<clock::duration>(0s); };
  const auto store = [&](const std::string& /*key*/, clock::duration /*interval*/, std::size_t /*burst*/) {
    ++questions;
    return verdict();
  };
  const http::router app = limited_by({.requests = 5, .period = 5h, .store = store});
  CHECK(admitted_of(2, app) == 2);
  verdict = [] { return resolved<clock::duration>(1min); };
  CHECK(admitted_of(9, app) == 0);

  verdict = [] { return forever().then([] { return clock::duration(); }); };
  const xfuture<http::response> leaving = app(http::request("GET", "/?leaves"));
  leaving.cancel();
  CHECK(ending_of(leaving) == cancelled);
  CHECK(log.lines.empty());
  CHECK(admitted_of(1, app) == 1);
  CHECK(own.elapsed() == 250ms);
  questions = 0;
  CHECK(admitted_of(9, app) == 2);
  CHECK(questions == 0);

  own.advance(1s);
  verdict = []() -> xfuture<clock::duration> { throw std::runtime_error("down"); };
  CHECK(admitted_of(3, app, "/?b") == 3);
  CHECK(questions == 1);
  own.advance(1s);
  verdict = [] { return resolved<clock::duration>(1min); };
  CHECK(admitted_of(2, app, "/?b") == 0);
  REQUIRE(log.lines.size() == 2);
  CHECK_THAT(log.lines[0], Contains("a rate limit counts in this process alone until its store is back"));
  CHECK_THAT(log.lines[1], Contains("the store of a rate limit is back"));
}

}  // namespace
}  // namespace xf::redis::test
