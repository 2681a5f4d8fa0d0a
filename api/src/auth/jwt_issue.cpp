#include <xfuture/api/jwt.hpp>

#include <map>

#include <xfuture/http/base64.hpp>

#include "api/src/auth/jws_key.hpp"
#include "api/src/auth/parts.hpp"

namespace xf::api {

std::string detail::sign_claims(std::string_view claims, const issue_jwt_options& options) {
  const jws_key& key = jws_key::of(options.key);
  require_argument(key.can_sign(), "issue_jwt", "the key is a public one, and cannot sign");
  require_argument(!options.issuer.empty() && !options.audience.empty(), "issue_jwt",
                   "the issuer or the audience is empty");
  check_lifetime(options.lifetime, "issue_jwt");
  require_argument(claims.starts_with('{'), "issue_jwt", "the claims are not a JSON object");

  auto members = from_json<std::map<std::string, raw_json>>(claims);
  // Libraries refuse a registered claim that is null, as an empty optional may be written.
  std::erase_if(members, [](const auto& member) { return member.second.text == "null"; });
  const std::int64_t now = unix_seconds();
  members["iss"] = {to_json(options.issuer)};
  members["aud"] = {to_json(options.audience)};
  members["iat"] = {std::to_string(now)};
  members["exp"] = {std::to_string(now + options.lifetime.count())};

  std::map<std::string, std::string> header = {{"alg", std::string(key.algorithm())}, {"typ", "JWT"}};
  if (!key.id().empty()) header.emplace("kid", key.id());
  const std::string input = http::to_base64url(to_json(header)) + '.' + http::to_base64url(to_json(members));
  return input + '.' + http::to_base64url(key.sign(input));
}

http::handler jwks(const std::vector<jwt_key>& keys) {
  std::vector<std::map<std::string, std::string>> published;
  for (const jwt_key& each : keys) {
    const detail::jws_key& key = detail::jws_key::of(each);
    detail::require_argument(!key.is_secret(), "jwks", "a secret cannot be published");
    published.push_back(key.public_members());
    published.back().insert({{"kid", key.id()}, {"alg", std::string(key.algorithm())}, {"use", "sig"}});
  }
  return [document = bytes(R"({"keys":)" + to_json(published) + '}')] {
    return http::response(200, {{"Content-Type", "application/json"}, {"Cache-Control", "max-age=300"}}, document);
  };
}

}  // namespace xf::api
