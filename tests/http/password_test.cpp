// Passwords that are given as hashes. OpenSSL and libcrypt make them.
#include <crypt.h>

#include <cstdio>

#include <openssl/evp.h>

#include "http/src/handlers/middleware/password_hash.hpp"
#include "tests/http/routed.hpp"

namespace {

using namespace std::chrono_literals;

std::string output_of(const std::string& command) {
  // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): the commands are this file's own
  std::FILE* const pipe = ::popen(command.c_str(), "r");
  REQUIRE(pipe != nullptr);
  std::string line(256, '\0');
  line.resize(std::fread(line.data(), 1, line.size(), pipe));
  REQUIRE(::pclose(pipe) == 0);
  return line.substr(0, line.find('\n'));
}

std::string hash_of(const char* password, const char* scheme = "$2y$", unsigned long cost = 4) {
  const char* const setting = ::crypt_gensalt(scheme, cost, nullptr, 0);
  REQUIRE(setting != nullptr);
  return ::crypt(password, setting);
}

std::string in_base64(const std::string& text) {
  std::string encoded((text.size() * 2) + 4, '\0');
  encoded.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                 reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size())));
  return encoded;
}

template <class F>
std::string refusal_of(F make) {
  try {
    make();
  } catch (const xf::exception& refusal) {
    if (refusal.error().kind() == xf::error_kind::argument) return refusal.what();
  }
  return "";
}

struct guarded : routed {
  xfuture<http::response> log_in(const std::string& pair) const {
    return start("/", {{"Authorization", "Basic " + in_base64(pair)}});
  }
  int status_for(const std::string& pair) const { return log_in(pair).get().status(); }

  /// Holds every thread of the blocking pool until the returned promise goes, so that no hash can be computed.
  static xf::xpromise<void> hold_pool() {
    auto [promise, released] = xf::make_promise<void>();
    for (int count = 0; count < 32; ++count) {
      static_cast<void>(xf::blocking([until = released] { static_cast<void>(until.wait()); }));
    }
    return promise;
  }
};

TEST_CASE_METHOD(guarded, "a hash admits its password, and is never the password itself") {
  const std::vector<std::string> hashes = {hash_of("sécret"),
                                           hash_of("sécret", "$2b$"),
                                           hash_of("sécret", "$2a$"),
                                           hash_of("sécret", "$y$", 1),
                                           hash_of("sécret", "$gy$", 1),
                                           hash_of("sécret", "$7$", 6),
                                           hash_of("sécret", "$6$", 0),
                                           hash_of("sécret", "$5$", 1000),
                                           hash_of("sécret", "$1$", 0),
                                           output_of("openssl passwd -apr1 sécret")};
  const std::string hash = hashes.at(GENERATE(range(0, 10)));
  CAPTURE(hash);
  app.use(http::basic_auth({.users = {{"ann", hash}, {"bob", "plain"}}}));
  CHECK(status_for("ann:sécret") == 200);
  CHECK(status_for("ann:" + hash) == 401);
  CHECK(status_for("ann:secret") == 401);
  CHECK(status_for("ann:") == 401);
  CHECK(status_for("ann:" + std::string(512, 'x')) == 401);
  CHECK(status_for("bob:plain") == 200);
  // Her hash is the decoy for these two.
  CHECK(status_for("bob:sécret") == 401);
  CHECK(status_for("eve:sécret") == 401);
}

TEST_CASE("an $apr1$ hash is verified for a password of any length") {
  for (const std::size_t size : {1, 15, 16, 17, 33, 200}) {
    std::string password;
    while (password.size() < size) password += static_cast<char>('a' + (password.size() % 26));
    const http::detail::password_hash hash(output_of("openssl passwd -apr1 " + password));
    CHECK(hash.matches(password));
    CHECK(!hash.matches(password + 'x'));
  }
}

TEST_CASE("a secret that looks like a hash and cannot be verified is refused by name") {
  const std::string bcrypt = hash_of("secret");
  const std::string digest = in_base64("twenty bytes of hash");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{SHA}" + digest, "{SHA}"},
      {"ann:{SSHA}" + digest, "{SSHA}"},
      {"$argon2id$v=19$m=65536,t=3,p=4$c2FsdA$" + digest, "$argon2id$"},
      {"$P$B" + digest, "$P$"},
      {"$md5,rounds=5000$salt$$" + digest, "$md5$"},
      {"pbkdf2_sha256$600000$salt$" + digest, "pbkdf2_sha256"},
      {"scrypt:32768:8:1$salt$" + digest, "scrypt"},
      {"sha256:" + std::string(64, 'a'), "sha256"},
      {'*' + std::string(40, 'A'), "MySQL"},
      {"VztUn5sGsGOWk", "DES crypt"},
      {hash_of("secret", "_", 0), "BSDi crypt"},
      {in_base64(bcrypt), "base64-encoded bcrypt"},
      {"ann:" + bcrypt, "$2y$"},
      {'!' + bcrypt, "$2y$"},
      {bcrypt.substr(0, 59), "$2y$"},
      {bcrypt + 'x', "$2y$"},
      {"$2y$", "$2y$"},
      {"$6$" + std::string(86, 'a'), "$6$"},
      {"$2y$31" + bcrypt.substr(6), "$2y$"},
      {"$2y$01" + bcrypt.substr(6), "$2y$"},
      {"$y$...$salt$" + std::string(43, 'a'), "$y$"}};
  for (const auto& each : cases) {
    CAPTURE(each.first);
    for (const std::string& refusal : {refusal_of([&] { http::basic_auth({.users = {{"ann", each.first}}}); }),
                                       refusal_of([&] { http::bearer_auth({.tokens = {{"ann", each.first}}}); })}) {
      CAPTURE(refusal);
      const auto says = [&](const std::string& text) { return refusal.find(text) != std::string::npos; };
      CHECK((says("of ann") && says(each.second + " hash")));
      CHECK(!(says(digest) || says(bcrypt.substr(7, 22))));
    }
  }
  CHECK(refusal_of([&] { http::bearer_auth({.tokens = {{"ann", bcrypt}}}); }) ==
        "bearer_auth: the token of ann looks like a $2y$ hash: give the token as clients send it");
}

TEST_CASE("ordinary passwords and tokens are not taken for hashes") {
  for (const char* secret : {"$up3r$ecret", "{braces}", "administrators", "mypassword122", "Password12346",
                             "0f1e2d3c4b5a69788796a5b4c3d2e1f0", "dGhpcyBpcyBhIHJhbmRvbSB0b2tlbg==",
                             "team:0f1e2d3c4b5a69788796a5b4c3d2e1f0", "correct horse battery staple"}) {
    CHECK(http::detail::hash_scheme_of(secret).empty());
  }
}

TEST_CASE_METHOD(guarded, "a user may have several passwords, and check decides on the rest") {
  std::vector<std::string> checked;
  app.use(http::basic_auth({.users = {{"ann", hash_of("one")}, {"ann", hash_of("two")}, {"ann", "three"}},
                            .check = [&](std::string name, const std::string& password) {
                              checked.push_back(std::move(name));
                              return xf::resolved(password == "four");
                            }}));
  for (const char* pair : {"ann:one", "ann:two", "ann:three"}) CHECK(status_for(pair) == 200);
  CHECK(checked.empty());
  CHECK(status_for("ann:four") == 200);
  CHECK(status_for("ann:five") == 401);
  CHECK(status_for("eve:one") == 401);
  const xf::xpromise<void> held = hold_pool();
  CHECK(log_in("bob:four").done());
  CHECK(checked == std::vector<std::string>{"ann", "ann", "eve", "bob"});
}

TEST_CASE_METHOD(guarded, "guesses wait off the loop in a bounded queue, whether or not the user exists") {
  app.use(http::basic_auth({.users = {{"ann", hash_of("secret")}, {"bob", "plain"}}}));
  REQUIRE(status_for("ann:secret") == 200);
  const std::string name = GENERATE("ann", "bob", "eve");
  std::optional held = hold_pool();
  std::vector<xfuture<http::response>> guesses;
  guesses.reserve(64);
  for (int count = 0; count < 64; ++count) guesses.push_back(log_in(name + ':' + std::to_string(count)));

  const http::response turned_away = log_in(name + ":more").get();
  CHECK(turned_away.status() == 503);
  CHECK(turned_away.header("retry-after") == "1");
  CHECK(status_for("ann:secret") == 200);
  CHECK(status_for("bob:plain") == 200);
  CHECK(std::ranges::none_of(guesses, [](const auto& guess) { return guess.done(); }));

  guesses.back().cancel();
  CHECK(std::move(guesses.back()).result().state() == xf::future_state::cancelled);
  guesses.back() = log_in(name + ":more");
  held.reset();
  for (const auto& guess : guesses) CHECK(guess.get().status() == 401);
}

TEST_CASE_METHOD(guarded, "a page's assets share one verification, even if the first of them is cancelled") {
  app.use(http::basic_auth({.users = {{"ann", hash_of("secret")}}}));
  std::optional held = hold_pool();
  xfuture<http::response> first = log_in("ann:secret");
  std::vector<xfuture<http::response>> assets;
  assets.reserve(200);
  for (int count = 0; count < 200; ++count) assets.push_back(log_in("ann:secret"));
  first.cancel();
  CHECK(std::move(first).result().state() == xf::future_state::cancelled);
  held.reset();
  for (const auto& asset : assets) CHECK(asset.get().status() == 200);
}

TEST_CASE_METHOD(guarded, "a success is remembered for a minute") {
  app.use(http::basic_auth({.users = {{"ann", hash_of("secret")}}}));
  const auto is_remembered = [&] {
    std::optional held = hold_pool();
    const xfuture<http::response> answer = log_in("ann:secret");
    const bool at_once = answer.done();
    held.reset();
    CHECK(answer.get().status() == 200);
    return at_once;
  };
  CHECK(!is_remembered());
  xf::sleep(59s).get();
  CHECK(is_remembered());
  xf::sleep(1s).get();
  CHECK(!is_remembered());
}

}  // namespace
