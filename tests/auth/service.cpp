// A service for test_beside_python.py, in a folder with its keys. Its arguments are the URLs of a JWKS and a collector.
#include <fstream>
#include <limits>
#include <sstream>

#include <xfuture/api.hpp>

namespace api = xf::api;
namespace http = xf::http;

namespace {

struct user {
  std::string sub;
  std::string tenant;
};

std::string content_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

api::router guarded_by(const api::jwt_options& options) {
  api::router guarded;
  guarded.use(api::jwt_auth<user>(options));
  guarded.get("/me", [](api::local<user> who) { return *who; });
  return guarded;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const std::string secret = content_of("secret");
  std::vector<api::jwt_key> signing = {api::jwt_key::from_secret(secret)};
  std::vector<api::jwt_key> verifying = signing;
  for (const std::string name : {"rsa", "p256", "ed25519", "ed448"}) {
    signing.push_back(api::jwt_key::from_pem(content_of(name + ".key")));
    verifying.push_back(api::jwt_key::from_pem(content_of(name + ".pub")));
  }

  api::router app({.title = "Tokens", .version = "1"});
  app.use(api::tracing({.service = "tokens",
                        .endpoint = arguments[2],
                        .resource = {{"service.version", "1.2"}},
                        .headers = {{"X-Key", "of the collector"}},
                        .interval = std::chrono::hours(1)}));
  app.get("/openapi.json", app.openapi());
  app.mount("/own", guarded_by({.keys = verifying, .issuer = "us", .audience = "orders"}));
  app.mount("/published", guarded_by({.jwks_url = arguments[1],
                                      .issuer = "us",
                                      .audience = "orders",
                                      .jwks_tls = xf::tls::client_context({.ca_file = "site/issuer.pem"})}));
  app.mount("/untrusted", guarded_by({.jwks_url = arguments[1], .issuer = "us", .audience = "orders"}));
  app.get("/jwks", api::jwks({signing.begin() + 1, signing.end()}));
  app.get("/token/{key}", [signing](api::path<std::size_t> key) {
    return api::issue_jwt(user{"zoë", "acme"}, {.key = signing.at(*key), .issuer = "us", .audience = "orders"});
  });

  api::router site;
  site.use(api::sessions<user>({.keys = {secret}}));
  site.post("/me", [](api::body<user> in, api::session<user> session) { session.set(*in); });
  site.get("/me", [](api::session<user> session) { return *session; });
  app.mount("/site", site);

  const http::client client = http::client({.proxy = ""}).with(api::trace_calls());
  app.get("/work", [client, url = std::string(arguments[2])] {
    xf::span step("a \"step\"\n\xff");
    const auto inside = step.enter();
    step.set("flag", true);
    step.set("count", std::numeric_limits<std::int64_t>::min());
    step.set("share", 0.25);
    step.set("endless", std::numeric_limits<double>::infinity());
    step.fail("it went wrong");
    return client.get(url + "/missing?key=hidden");
  });
  return http::serve(app, {.listen = "127.0.0.1:0"});
}
