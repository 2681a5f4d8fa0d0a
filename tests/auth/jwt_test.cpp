#include <openssl/err.h>
#include <openssl/hmac.h>

#include "tests/auth/fixtures.hpp"

namespace xf::api::test {
namespace {

std::string in_seconds(int ahead) { return std::to_string(std::time(nullptr) + ahead); }

std::string signed_with(std::string_view secret, std::string_view header, std::string_view claims) {
  const std::string input = http::to_base64url(header) + '.' + http::to_base64url(claims);
  std::string mac(32, '\0');
  HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
       reinterpret_cast<const unsigned char*>(input.data()), input.size(), reinterpret_cast<unsigned char*>(mac.data()),
       nullptr);
  return input + '.' + http::to_base64url(mac);
}

std::string with_claims(const std::string& members) {
  return signed_with(some_secret, R"({"alg":"HS256"})", '{' + members + '}');
}

const std::string good_members = R"("sub":"ann","iss":"us","aud":"orders","exp":4102444800)";

jwt_options trusting(const jwt_key& key) { return {.keys = {key}, .issuer = "us", .audience = "orders"}; }

std::string verdict_on(const std::string& token, const jwt_key& key = jwt_key::from_secret(some_secret)) {
  return verdict_of(jwt_verifier(trusting(key)).verify<holder>(token));
}

TEST_CASE("base64url has one text for each string of bytes") {
  CHECK(http::to_base64url(std::string("\0\xfb\xff\0", 4)) == "APv_AA");
  CHECK(http::to_base64url("").empty());
  CHECK(http::from_base64url("APv_AA") == std::string("\0\xfb\xff\0", 4));
  for (const char* other : {"APv/AA", "APv_AA==", "APv_AB", "APv_A", " APv_AA"})
    CHECK_FALSE(http::from_base64url(other));
}

TEST_CASE("a key is the same however an editor has saved its PEM") {
  for (const std::string& pem : {key_pairs()[1].private_key, key_pairs()[1].public_key}) {
    const jwt_key original = jwt_key::from_pem(pem);
    for (const std::string_view line_break : {"\r", "\r\n", " \n\n", "\n  \t"}) {
      std::string narrow;
      for (const char each : pem) narrow += each == '\n' ? line_break : std::string_view(&each, 1);
      std::string wide = "\xFF\xFE";
      for (const char each : narrow) wide.append({each, '\0'});
      for (const std::string& saved : {narrow, "\xEF\xBB\xBF" + narrow, wide}) {
        const jwt_key read = jwt_key::from_pem(saved);
        CHECK(read.id() == original.id());
      }
    }
  }
}

TEST_CASE("a token verifies with the public half of its key, and with no other key") {
  const std::vector<std::string_view> algorithms = {"RS256", "ES256", "EdDSA", "EdDSA"};
  for (std::size_t signer = 0; signer < algorithms.size(); ++signer) {
    const jwt_key key = jwt_key::from_pem(key_pairs()[signer].private_key);
    CHECK(key.algorithm() == algorithms[signer]);
    const std::string token = token_by(key);
    for (std::size_t reader = 0; reader < algorithms.size(); ++reader) {
      const std::string verdict = verdict_on(token, jwt_key::from_pem(key_pairs()[reader].public_key));
      CHECK((signer == reader ? verdict == "ann" : verdict.starts_with("401")));
    }
    CHECK(verdict_on(token) == "401 the token's algorithm is not accepted");
  }
  CHECK(verdict_on(token_by(jwt_key::from_secret(some_secret))) == "ann");
  CHECK(verdict_on(token_by(jwt_key::from_secret(other_secret))) == "401 the token's signature is wrong");
  CHECK(ERR_peek_error() == 0);
}

TEST_CASE("a token that is changed or cut at any place is refused") {
  std::vector<jwt_key> keys = {jwt_key::from_secret(some_secret)};
  for (std::size_t index = 0; index < 3; ++index) keys.push_back(jwt_key::from_pem(key_pairs()[index].private_key));
  for (const jwt_key& key : keys) {
    const jwt_verifier verifier(trusting(key));
    const std::string token = token_by(key);
    std::size_t refused = 0;
    for (std::size_t at = 0; at < token.size(); ++at) {
      std::string changed = token;
      changed[at] = changed[at] == 'A' ? 'B' : 'A';
      refused += verdict_of(verifier.verify<holder>(changed)).starts_with("401") ? 1 : 0;
      refused += verdict_of(verifier.verify<holder>(token.substr(0, at))).starts_with("401") ? 1 : 0;
    }
    CHECK(refused == 2 * token.size());
  }
  CHECK(ERR_peek_error() == 0);
}

TEST_CASE("a token cannot choose its algorithm") {
  const std::string claims = '{' + good_members + '}';
  for (const char* header : {R"({"alg":"none"})", R"({"alg":"None"})", R"({"alg":"hs256"})", R"({"alg":"HS512"})"}) {
    const std::string token = signed_with(some_secret, header, claims);
    CHECK(verdict_on(token) == "401 the token's algorithm is not accepted");
    CHECK(verdict_on(token.substr(0, token.rfind('.') + 1)) == "401 the token's algorithm is not accepted");
  }
  const std::string& known_to_all = key_pairs()[0].public_key;
  CHECK(verdict_on(signed_with(known_to_all, R"({"alg":"HS256"})", claims), jwt_key::from_pem(known_to_all)) ==
        "401 the token's algorithm is not accepted");
  for (const char* header : {"{}", "[]", "", R"({"alg":"none","alg":"HS256"})", R"({"alg":"HS256","kid":1})"}) {
    CHECK(verdict_on(signed_with(some_secret, header, claims)) == "401 the token is malformed");
  }
  CHECK(has(verdict_on(signed_with(some_secret, R"({"alg":"HS256","crit":["b64"]})", claims)), "extension"));
}

TEST_CASE("the issuer, the audience and the times are required and checked") {
  const std::string ours = R"("sub":"ann","iss":"us","aud":"orders")";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {good_members, "ann"},
      {R"("sub":"ann","iss":"us","aud":["stock","orders"],"exp":4102444800.5)", "ann"},
      {ours + R"(,"exp":)" + in_seconds(-5), "ann"},
      {good_members + R"(,"nbf":)" + in_seconds(25), "ann"},
      {ours + R"(,"exp":)" + in_seconds(-31), "401 the token has expired"},
      {good_members + R"(,"nbf":)" + in_seconds(600), "401 the token is not valid yet"},
      {R"("sub":"ann","iss":"them","aud":"orders","exp":4102444800)", "401 the token is from another issuer"},
      {R"("sub":"ann","iss":"us","aud":"orders2","exp":4102444800)", "401 the token is for another audience"},
      {R"("sub":"ann","iss":"us","aud":[],"exp":4102444800)", "401 the token is for another audience"},
      {ours, "401 the token's claim exp "},
      {ours + R"(,"exp":"4102444800")", "401 the token's claim exp "},
      {R"("sub":"ann","aud":"orders","exp":4102444800)", "401 the token's claim iss "},
      {R"("sub":"ann","iss":"us","exp":4102444800)", "401 the token's claim aud "},
      {R"("iss":"us","aud":"orders","exp":4102444800)", "401 the token's claim sub "},
      {R"("aud":"stock",)" + good_members, "401 the token's claim"},
      {good_members + ',', "401 the token's claims are malformed"},
      {good_members + R"(,"more":")" + std::string(6000, 'x') + '"', "ann"},
      {good_members + R"(,"more":")" + std::string(6200, 'x') + '"', "401 the token is longer than 8192 bytes"}};
  for (const auto& [members, wanted] : cases)
    CHECK(verdict_on(with_claims(members)).substr(0, wanted.size()) == wanted);
}

TEST_CASE("a weak key, a key of another kind and a missing option are refused by name") {
  const jwt_key key = jwt_key::from_secret(some_secret);
  const pem_pair& pair = key_pairs()[1];
  CHECK(has(complaint_of([] { jwt_key::from_secret("short"); }), "32 bytes"));
  CHECK(has(complaint_of([&] { jwt_key::from_secret(pair.public_key); }), "from_pem"));
  CHECK(has(complaint_of([] { jwt_key::from_pem("key.pem"); }), "not its name"));
  CHECK(has(complaint_of([&] { jwt_key::from_pem(pair.encrypted); }), "encrypted"));
  CHECK(has(complaint_of([] { jwt_key::from_pem(new_rsa_pair(1024).public_key); }), "1024 bits"));
  CHECK(has(complaint_of([] { jwt_key::from_pem(new_curve_pair("P-384").public_key); }), "P-256"));
  CHECK(has(complaint_of([] { jwt_key::from_pem(new_pair("X25519").public_key); }), "Ed25519"));
  CHECK(has(complaint_of([&] { token_by(jwt_key::from_pem(pair.public_key)); }), "cannot sign"));
  CHECK(has(complaint_of([&] { issue_jwt(holder{}, {.key = key, .issuer = "us"}); }), "audience"));
  CHECK(has(complaint_of([&] { jwks({key}); }), "secret"));
  CHECK(has(complaint_of([] { jwt_auth<holder>({.issuer = "us", .audience = "orders"}); }), "no keys"));
  CHECK(has(complaint_of([&] { jwt_auth<holder>({.keys = {key}, .audience = "orders"}); }), "issuer"));
  CHECK(has(complaint_of([&] { jwt_auth<holder>({.keys = {key}, .issuer = "us"}); }), "audience"));
  CHECK(jwt_key::from_pem(tls::server_context::self_signed().certificate_pem()).algorithm() == "ES256");
  CHECK(ERR_peek_error() == 0);
}

TEST_CASE("jwt_auth gives a typed route the claims, and refuses with a problem and a challenge") {
  const test_loop loop;
  jwt_options options = trusting(jwt_key::from_secret(some_secret));
  options.scopes = {"read", "write"};
  router app({.title = "Orders", .version = "1"});
  app.use(jwt_auth<holder>(options));
  app.get("/", [](local<holder> who, http::request asked) { return who->sub + asked.get<http::principal>().name; });
  const auto ask = [&](http::headers fields) { return app(http::request("GET", "/", std::move(fields))).get(); };
  const auto bearing = [&](const std::string& more) {
    return ask({{"Authorization", "bEARER  " + with_claims(good_members + more)}});
  };

  CHECK(bearing(R"(,"scope":"write other read")").text() == R"("annann")");
  CHECK(bearing(R"(,"scp":["read","write"])").status() == 200);

  const http::response narrow = bearing(R"(,"scope":"read overwrite")");
  CHECK(narrow.status() == 403);
  CHECK(narrow.header("www-authenticate") ==
        R"(Bearer realm="restricted", error="insufficient_scope", )"
        R"(error_description="the token lacks the scope write", scope="read write")");

  const http::response forged = ask({{"Authorization", "Bearer a.b"}});
  CHECK(forged.status() == 401);
  CHECK(forged.header("content-type") == "application/problem+json");
  CHECK(has(forged.text(), "the token is malformed"));
  CHECK(forged.header("www-authenticate") ==
        R"(Bearer realm="restricted", error="invalid_token", error_description="the token is malformed")");

  const std::string good = "Bearer " + with_claims(good_members + R"(,"scope":"read write")");
  for (const http::headers& fields : {http::headers(), http::headers{{"Authorization", "Basic YTpi"}},
                                      http::headers{{"Authorization", good}, {"Authorization", good}}}) {
    const http::response without = ask(fields);
    CHECK(without.status() == 401);
    CHECK(without.header("www-authenticate") == R"(Bearer realm="restricted")");
  }
}

TEST_CASE("a token counts in its server's memory") {
  const std::string token = with_claims(good_members + R"(,"more":")" + std::string(300'000, 'x') + '"');
  const auto memory_used = [&](bool is_guarded) {
    jwt_options options = trusting(jwt_key::from_secret(some_secret));
    options.max_token = token.size();
    const http::metrics metrics;
    http::router app;
    app.use(metrics.recorder());
    if (is_guarded) app.use(jwt_auth<holder>(options));
    app.get("/", [&](const http::request& /*held*/) { return http::text(metrics.text()); });
    const http::test_client client(app, {.server = {.max_head = 2 * token.size()}});
    const std::string page = client.get("/", {.headers = {{"Authorization", "Bearer " + token}}}).get().text();
    const std::string_view name = "\nxfuture_memory_used_bytes ";
    REQUIRE(has(page, name));
    return std::stod(page.substr(page.find(name) + name.size()));
  };
  CHECK(memory_used(true) > memory_used(false) + static_cast<double>(token.size()));
}

}  // namespace
}  // namespace xf::api::test
