#include <atomic>
#include <span>

#include <xfuture/net/test_network.hpp>

#include "tests/auth/fixtures.hpp"

namespace xf::api::test {
namespace {

std::string document_of(const std::vector<jwt_key>& keys) { return jwks(keys)(http::request("GET", "/")).get().text(); }

/// An issuer in memory that takes a second to answer, and a verifier of its tokens.
struct issuer {
  xfuture<http::response> answer() {
    ++fetches;
    co_await xf::sleep(delay);
    co_return http::response(status, {{"Location", "http://10.0.0.1/keys"}}, std::string(document));
  }
  xfuture<holder> start(const jwt_key& key) const { return verifier->verify<holder>(token_by(key)); }
  std::string verdict(const jwt_key& key) const { return verdict_of(start(key)); }

  const jwt_key old_key = jwt_key::from_pem(key_pairs()[1].private_key, "old");
  const jwt_key new_key = jwt_key::from_pem(key_pairs()[2].private_key, "new");
  std::string document = document_of({old_key});
  int status = 200;
  clock::duration delay = 1s;
  int fetches = 0;

  collected_log logged;
  test_loop loop;
  net::test_network network;
  http::server server{[this] { return answer(); }, {.listen = "127.0.0.1:80"}};
  std::optional<jwt_verifier> verifier{
      jwt_verifier({.jwks_url = "http://127.0.0.1/keys", .issuer = "us", .audience = "orders"})};
};

TEST_CASE("a JWKS comes by HTTPS, unless it is on loopback") {
  const auto complaint = [](const char* url) {
    return complaint_of([&] { jwt_auth<holder>({.jwks_url = url, .issuer = "us", .audience = "orders"}); });
  };
  for (const char* url : {"https://login.example/k", "HTTPS://login.example", "http://localhost:1/k", "http://[::1]/k",
                          "http://[::1]:1/k", "http://127.0.0.2/k"}) {
    CHECK(complaint(url) == "no complaint");
  }
  for (const char* url : {"http://login.example/k", "http://127.0.0.1.example/k", "http://localhost@login.example/",
                          "http://10.0.0.1/k", "http://unix/k", "/keys", "file:///keys"}) {
    CHECK(has(complaint(url), "jwks_url"));
  }
}

TEST_CASE_METHOD(issuer, "all who wait share one fetch, even if the first of them leaves") {
  std::vector<xfuture<holder>> waiting;
  for (int count = 0; count < 20; ++count) waiting.push_back(start(old_key));
  loop.advance(500ms);
  waiting.front().cancel();
  CHECK(waiting.front().result().state() == future_state::cancelled);
  for (const xfuture<holder>& each : std::span(waiting).subspan(1)) CHECK(verdict_of(each) == "ann");
  loop.advance(9min);
  CHECK(start(old_key).done());
  CHECK(fetches == 1);
}

TEST_CASE_METHOD(issuer, "unknown keys cause one fetch in five seconds, whether their senders wait or leave") {
  const bool leaves = GENERATE(false, true);
  delay = {};
  for (int count = 0; count < 120; ++count) {
    const xfuture<holder> forged = start(jwt_key::from_secret(some_secret));
    const xfuture<holder> unknown = start(new_key);
    if (leaves) unknown.cancel();
    const std::string said = verdict_of(unknown);
    CHECK((leaves || said == "401 the token's key is unknown"));
    CHECK(verdict_of(forged) == "401 the token's algorithm is not accepted");
    loop.advance(500ms);
  }
  CHECK(fetches == 12);
}

TEST_CASE_METHOD(issuer, "a new key is found by its first token, and a withdrawn one goes with the refresh") {
  REQUIRE(verdict(old_key) == "ann");
  loop.advance(5s);
  document = document_of({old_key, new_key});
  CHECK(verdict(new_key) == "ann");

  document = document_of({new_key});
  SECTION("which a busy service does in the background") {
    loop.advance(10min);
    CHECK(start(old_key).done());
    loop.advance(2s);
  }
  SECTION("and an idle one before it answers") { loop.advance(20min); }
  CHECK(verdict(old_key) == "401 the token's key is unknown");
  CHECK(fetches == 3);
}

TEST_CASE_METHOD(issuer, "old keys serve for a day while the issuer is away") {
  REQUIRE(verdict(old_key) == "ann");
  status = 500;
  loop.advance(1h);
  CHECK(verdict(old_key) == "ann");
  CHECK(has(logged.text(), "the answer's status is 500"));
  CHECK(verdict(new_key).starts_with("503"));
  CHECK(verdict(jwt_key::from_pem(new_curve_pair("P-256").private_key, "old")) == "401 the token's signature is wrong");
  loop.advance(9min);
  CHECK(start(old_key).done());
  loop.advance(24h);
  CHECK(verdict(old_key).starts_with("503"));
  status = 200;
  loop.advance(5s);
  CHECK(verdict(old_key) == "ann");
}

TEST_CASE_METHOD(issuer, "a failure of long ago lets no withdrawn key in") {
  REQUIRE(verdict(old_key) == "ann");
  status = 500;
  loop.advance(1h);
  REQUIRE(verdict(old_key) == "ann");
  status = 200;
  document = document_of({new_key});
  loop.advance(10h);
  CHECK(verdict(old_key) == "401 the token's key is unknown");
}

TEST_CASE_METHOD(issuer, "a JWKS that is slow, large, damaged or elsewhere is a 503, and the log says why") {
  std::string cause;
  SECTION("slow") { delay = 1min, cause = "deadline"; }
  SECTION("large") { document += std::string(256 * 1024, ' '), cause = "262144"; }
  SECTION("many") { document = document_of(std::vector(257, new_key)), cause = "more than 256 keys"; }
  SECTION("damaged") { document = "<html>", cause = "JSON"; }
  SECTION("elsewhere") { status = 302, cause = "302"; }
  CHECK(verdict(old_key).starts_with("503"));
  CHECK(loop.elapsed() <= 10s);
  CAPTURE(logged.text());
  CHECK(has(logged.text(), cause));
}

TEST_CASE_METHOD(issuer, "keys that are damaged, secret or for something else are left out of a JWKS") {
  std::vector<jwt_key> keys;
  for (const pem_pair& pair : key_pairs()) keys.push_back(jwt_key::from_pem(pair.private_key));
  document = document_of(keys);
  const auto change = [&](std::string_view from, std::string_view to) {
    for (std::size_t at = 0; (at = document.find(from, at)) != std::string::npos; at += to.size()) {
      document.replace(at, from.size(), to);
    }
  };
  std::string wanted = "401 the token's key is unknown";
  SECTION("beside good ones") {
    change("[", R"([7,{},{"kty":"RSA"},{"kty":"EC","crv":"P-256","x":"AQ","y":"AQ"},{"kty":"OKP","crv":"Ed25519"},)"
                R"({"kty":"RSA","n":"AQAB","e":"AQAB"},{"kty":"oct","k":")" +
                    http::to_base64url(some_secret) + R"("},)");
    wanted = "ann";
  }
  SECTION("for encryption") { change(R"("use":"sig")", R"("use":"enc")"); }
  SECTION("for other operations") { change(R"("use":"sig")", R"("key_ops":["encrypt"])"); }
  SECTION("for another algorithm") { change(R"("alg":")", R"("alg":"P)"); }
  for (const jwt_key& key : keys) CHECK(verdict(key) == wanted);
  CHECK(verdict(jwt_key::from_secret(some_secret)) == "401 the token's algorithm is not accepted");
}

TEST_CASE_METHOD(issuer, "the last handle of a verifier takes its fetch with it") {
  delay = 1min;
  const xfuture<holder> waiting = start(old_key);
  loop.advance(1s);
  REQUIRE(network.open_ends() == 2);
  verifier.reset();
  waiting.cancel();
  loop.advance(1s);
  CHECK(network.open_ends() == 0);
  CHECK(logged.text().empty());
}

TEST_CASE("several loops share one fetch") {
  const jwt_key key = jwt_key::from_pem(key_pairs()[2].private_key);
  const std::string token = token_by(key);
  std::atomic<int> fetches = 0;
  runtime workers(3);
  const http::server server(workers, http::handler([&fetches, published = jwks({key})](http::request asked) {
                              ++fetches;
                              return published(std::move(asked));
                            }),
                            {.listen = "127.0.0.1:0"});
  const jwt_verifier verifier({.jwks_url = server.urls().front(), .issuer = "us", .audience = "orders"});
  std::vector<xfuture<holder>> verified;
  for (int count = 0; count < 30; ++count)
    verified.push_back(workers.spawn([&] { return verifier.verify<holder>(token); }));
  for (const xfuture<holder>& each : verified) CHECK(verdict_of(each) == "ann");
  CHECK(fetches == 1);
  server.shutdown().get();
}

}  // namespace
}  // namespace xf::api::test
