#include "api/src/auth/token_checker.hpp"

#include <variant>

#include <xfuture/http/base64.hpp>
#include <xfuture/http/error.hpp>

#include "api/src/auth/parts.hpp"

namespace xf::api::detail {

using one_or_more = std::variant<std::string, std::vector<std::string>>;

// A token never chooses its own key, so `jwk`, `jku`, `x5c` and `x5u` are not read.
struct token_header {
  std::string alg;
  std::optional<std::string> kid;
  std::optional<raw_json> crit;
};

struct registered_claims {
  std::string iss;
  one_or_more aud;
  double exp;
  std::optional<double> nbf;
  std::optional<std::variant<std::string, std::int64_t>> sub;
};

struct scope_claims {
  std::optional<one_or_more> scope, scp;
};

/// A token in the compact form of RFC 7515, of which nothing is known to be true yet.
struct signed_token {
  token_header header;
  std::string input;  // what is signed: the header and the claims, as they came
  std::string signature;
};

namespace {

// Of the published keys, for one token. It matters only if the token or the keys have no `kid`.
constexpr std::size_t most_keys_tried = 8;

void require_token(bool condition, std::string_view fault) {
  if (!condition) throw http::error(401, fault);
}

std::string decoded_part(std::string_view part) {
  std::optional<std::string> bytes = http::from_base64url(part);
  require_token(bytes.has_value(), "the token is malformed");
  return std::move(*bytes);
}

signed_token split_token(std::string_view text) {
  require_token(std::ranges::count(text, '.') == 2, "the token is malformed");
  const std::size_t last = text.rfind('.');
  signed_token token{.input = std::string(text.substr(0, last)), .signature = decoded_part(text.substr(last + 1))};
  try {
    token.header = from_json<token_header>(decoded_part(text.substr(0, text.find('.'))));
  } catch (const invalid&) {
    throw http::error(401, "the token is malformed");
  }
  require_token(!token.header.crit, "the token needs an extension that is not supported");
  return token;
}

bool is_signed_by(const jws_key& key, const signed_token& token) {
  return key.algorithm() == token.header.alg && key.verifies(token.input, token.signature);
}

bool is_meant(const jws_key& key, const token_header& header) {
  return key.algorithm() == header.alg && (!header.kid || key.id().empty() || key.id() == *header.kid);
}

bool is_signed_by_one_of(const std::vector<jws_key>& keys, const signed_token& token) {
  std::size_t tried = 0;
  return std::ranges::any_of(keys, [&](const jws_key& key) {
    return is_meant(key, token.header) && ++tried <= most_keys_tried && is_signed_by(key, token);
  });
}

bool has_audience(const one_or_more& claim, const std::string& wanted) {
  const auto* const one = std::get_if<std::string>(&claim);
  return one != nullptr ? *one == wanted : std::ranges::count(std::get<1>(claim), wanted) != 0;
}

// One string has spaces between its scopes.
bool has_scope(const std::optional<one_or_more>& claim, const std::string& wanted) {
  if (!claim) return false;
  const auto* const one = std::get_if<std::string>(&*claim);
  if (one == nullptr) return std::ranges::count(std::get<1>(*claim), wanted) != 0;
  return (' ' + *one + ' ').find(' ' + wanted + ' ') != std::string::npos;
}

bool is_scope_name(std::string_view name) noexcept {
  return !name.empty() &&
         std::ranges::all_of(name, [](char c) { return c > ' ' && c <= '~' && c != '"' && c != '\\'; });
}

}  // namespace

void refuse_claims(const invalid& mismatch) {
  if (mismatch.faults().empty() || mismatch.faults().front().pointer.empty()) {
    throw http::error(401, "the token's claims are malformed");
  }
  const auto& first = mismatch.faults().front();
  throw http::error(401, "the token's claim " + first.pointer.substr(1) + ' ' + first.detail);
}

token_checker::token_checker(const jwt_options& options) : options_(options) {
  const auto require = [](bool condition, std::string_view fault) {
    require_argument(condition, "jwt options", fault);
  };
  require(!options.keys.empty() || !options.jwks_url.empty(), "there are no keys and no jwks_url");
  require(!options.issuer.empty(), "the issuer is empty");
  require(!options.audience.empty(), "the audience is empty");
  require(std::ranges::all_of(options.scopes, is_scope_name), "a scope is empty, or has a space or a quote");
  require(options.leeway.count() >= 0, "the leeway is negative");
  require(options.max_token > 0 && options.jwks_refresh.count() > 0, "max_token or jwks_refresh is not positive");
  if (!options.jwks_url.empty()) published_.emplace(options);
}

xfuture<good_token> token_checker::check(std::string_view text) const {
  try {
    if (text.size() > options_.max_token) {
      throw http::error(401, "the token is longer than " + std::to_string(options_.max_token) + " bytes");
    }
    signed_token token = split_token(text);
    const std::string& algorithm = token.header.alg;
    if (std::ranges::any_of(options_.keys, [&](const jwt_key& key) { return is_signed_by(jws_key::of(key), token); })) {
      return resolved(check_claims(token));
    }
    if (published_ && (algorithm == "RS256" || algorithm == "ES256" || algorithm == "EdDSA")) {
      return check_with_published_keys(std::move(token));
    }
    require_token(std::ranges::count(options_.keys, algorithm, &jwt_key::algorithm) != 0,
                  "the token's algorithm is not accepted");
    throw http::error(401, "the token's signature is wrong");
  } catch (...) {
    return failed<good_token>(error::from_exception(std::current_exception()));
  }
}

// A token that no cached key verifies may be signed with one that the issuer has just published.
xfuture<good_token> token_checker::check_with_published_keys(signed_token token) const {
  key_list cached = published_->current();
  if (cached != nullptr && is_signed_by_one_of(*cached, token)) return resolved(check_claims(token));
  return published_->refreshed().then([self = shared_from_this(), tried = std::move(cached),
                                       held = std::move(token)](const key_cache::snapshot& now) {
    if (now.keys != nullptr && now.keys != tried && is_signed_by_one_of(*now.keys, held)) {
      return self->check_claims(held);
    }
    const bool has_key = now.keys != nullptr &&
                         std::ranges::any_of(*now.keys, [&](const auto& key) { return is_meant(key, held.header); });
    if (!has_key && now.is_failing) throw http::error(503, "the keys of the token's issuer cannot be fetched");
    throw http::error(401, has_key ? "the token's signature is wrong" : "the token's key is unknown");
  });
}

good_token token_checker::check_claims(const signed_token& token) const {
  good_token good{.claims = decoded_part(std::string_view(token.input).substr(token.input.find('.') + 1))};
  const auto claims = read_claims<registered_claims>(good.claims);
  const auto now = static_cast<double>(unix_seconds());
  const auto leeway = static_cast<double>(options_.leeway.count());
  require_token(claims.iss == options_.issuer, "the token is from another issuer");
  require_token(has_audience(claims.aud, options_.audience), "the token is for another audience");
  require_token(now - leeway < claims.exp, "the token has expired");
  require_token(!claims.nbf || now + leeway >= *claims.nbf, "the token is not valid yet");
  if (!options_.scopes.empty()) {
    const auto granted = read_claims<scope_claims>(good.claims);
    for (const std::string& wanted : options_.scopes) {
      if (has_scope(granted.scope, wanted) || has_scope(granted.scp, wanted)) continue;
      throw http::error(403, "the token lacks the scope " + wanted);
    }
  }
  if (claims.sub) {
    const auto* const name = std::get_if<std::string>(&*claims.sub);
    good.subject = name != nullptr ? *name : std::to_string(std::get<1>(*claims.sub));
  }
  return good;
}

}  // namespace xf::api::detail
