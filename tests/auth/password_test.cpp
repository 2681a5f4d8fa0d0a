#include "tests/auth/fixtures.hpp"

namespace xf::api::test {
namespace {

using http::hash_password;
using http::verify_password;

constexpr http::password_options cheap{.cost = 1};

TEST_CASE("a new hash is salted, and admits only its password, with or without a loop") {
  std::optional<test_loop> loop;
  if (GENERATE(false, true)) loop.emplace();
  const std::string hash = hash_password("sécret", cheap).get();
  CHECK(hash != hash_password("sécret", cheap).get());
  CHECK(verify_password("sécret", hash).get());
  for (const std::string& wrong : {std::string("secret"), std::string(), std::string("sécret\0x", 9), hash}) {
    CHECK_FALSE(verify_password(wrong, hash).get());
  }
  CHECK_FALSE(verify_password("sécret", std::nullopt, cheap).get());
}

TEST_CASE("the usual hash is yescrypt with 16 MiB, of the whole password, and basic_auth takes it") {
  const test_loop loop;
  const std::string longest(511, 'x');
  const std::string hash = hash_password(longest).get();
  CHECK(hash.starts_with("$y$j9T$"));
  CHECK_FALSE(verify_password(longest.substr(1) + 'y', hash).get());
  http::router app;
  app.use(http::basic_auth({.users = {{"ann", hash}}}));
  CHECK(app(http::request("GET", "/", {{"Authorization", http::basic_credentials("ann", longest)}})).get().status() ==
        404);
}

TEST_CASE("a password that cannot be hashed is the client's fault, and a hash that cannot be read is not") {
  CHECK(http::status_of(hash_password(std::string(512, 'x')).result().error()) == 422);
  CHECK(http::status_of(hash_password(std::string("a\0b", 3)).result().error()) == 422);
  CHECK(has(complaint_of([] { hash_password("secret", {.cost = 12}).get(); }), "cost"));
  CHECK(complaint_of([] { verify_password("secret", "secret").get(); }) ==
        "verify_password: what was given as the hash is not one");
  CHECK(has(complaint_of([] { verify_password("secret", "$y$j9T$cut").get(); }), "damaged"));
}

TEST_CASE("hashes wait off the loop in a bounded queue, also for a user who does not exist") {
  const test_loop loop;
  auto [release, released] = make_promise<void>();
  for (int count = 0; count < 32; ++count) {
    static_cast<void>(blocking([until = released] { static_cast<void>(until.wait()); }));
  }
  std::vector<xfuture<bool>> guesses;
  for (int count = 0; count < 64; ++count) guesses.push_back(verify_password("guess", std::nullopt, cheap));
  CHECK(http::status_of(hash_password("secret").result().error()) == 503);
  CHECK(std::ranges::none_of(guesses, &any_future::done));

  for (const xfuture<bool>& each : guesses) each.cancel();
  for (const xfuture<bool>& each : guesses) CHECK(each.result().state() == future_state::cancelled);
  const xfuture<std::string> admitted = hash_password("secret", cheap);
  release.resolve();
  CHECK(admitted.get().starts_with("$y$"));
}

TEST_CASE("callers with no loop take turns, also when they fill the pool that other hashes wait for") {
  const loop own;
  auto [release, released] = make_promise<void>();
  std::vector<xfuture<bool>> guesses;
  for (int count = 0; count < 32; ++count) {
    guesses.push_back(blocking([until = released] {
      static_cast<void>(until.wait());
      return verify_password("guess", std::nullopt, cheap).get();
    }));
  }
  for (int count = 0; count < 4; ++count) guesses.push_back(verify_password("guess", std::nullopt, cheap));
  release.resolve();
  CHECK(guesses.front().wait_for(30s) == wait_status::ok);
  for (const xfuture<bool>& each : guesses) each.cancel();
  for (const xfuture<bool>& each : guesses) CHECK(each.result().state() != future_state::failed);
}

}  // namespace
}  // namespace xf::api::test
