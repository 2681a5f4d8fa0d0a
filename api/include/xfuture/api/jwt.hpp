#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/api/json.hpp>
#include <xfuture/api/security.hpp>
#include <xfuture/core/continuation.hpp>
#include <xfuture/tls/context.hpp>

namespace xf::api {
namespace detail {
class jws_key;
class token_checker;
}  // namespace detail

/// A key for JSON Web Tokens, which fixes their algorithm. An immutable counted handle for any thread.
/// The functions that make one throw an `argument` error that names the cause, and never shows the key.
class jwt_key {
 public:
  /// For HS256. `secret` is at least 32 random bytes, which are used as they are.
  /// `openssl rand -hex 32` makes one.
  static jwt_key from_secret(std::string_view secret, std::string id = {});
  /// From a private key that is not encrypted, a public key or a certificate. RSA of 2048 to 8192 bits is for RS256,
  /// P-256 for ES256, and Ed25519 or Ed448 for EdDSA. Without an `id`, it gets its thumbprint of RFC 7638.
  /// `openssl genpkey -algorithm` makes one, with `RSA`, `ED25519` or `EC -pkeyopt group:P-256`.
  static jwt_key from_pem(std::string_view pem, std::string id = {});

  // Never moved from, so that no handle is ever empty.
  jwt_key(const jwt_key&) noexcept = default;
  jwt_key& operator=(const jwt_key&) noexcept = default;
  ~jwt_key() = default;

  /// Such as "ES256".
  std::string_view algorithm() const noexcept;
  /// The `kid` of the tokens that it signs. Valid while the key is.
  std::string_view id() const noexcept;

 private:
  friend class detail::jws_key;

  explicit jwt_key(std::shared_ptr<const detail::jws_key> core) noexcept : core_(std::move(core)) {}

  std::shared_ptr<const detail::jws_key> core_;
};

/// `issuer` and `audience` are required, and so is one of `keys` and `jwks_url`.
struct jwt_options {
  std::vector<jwt_key> keys = {};  ///< each is tried on the tokens of its algorithm, whatever their `kid`
  std::string jwks_url = {};       ///< where the issuer publishes its keys: HTTPS, but for a loopback address
  std::string issuer = {};
  std::string audience = {};
  std::vector<std::string> scopes = {};  ///< a token that lacks one of them in `scope` or `scp` gets a 403
  std::chrono::seconds leeway = std::chrono::seconds(30);  ///< how far the issuer's clock may be from ours
  std::size_t max_token = std::size_t{8} * 1024;
  clock::duration jwks_refresh = std::chrono::minutes(10);
  std::optional<tls::client_context> jwks_tls = {};  ///< for an authority that the system does not trust
  std::string realm = "restricted";
};

class jwt_verifier;

namespace detail {

[[noreturn]] void refuse_claims(const invalid& mismatch);

template <class T>
T read_claims(std::string_view claims) {
  try {
    return from_json<T>(claims);
  } catch (const invalid& mismatch) {
    refuse_claims(mismatch);
  }
}

using claims_keeper = void (*)(http::request& incoming, std::string_view claims);
secured make_jwt_auth(const jwt_verifier& verifier, claims_keeper keep);

}  // namespace detail

/// Checks tokens, and caches the issuer's keys. A counted handle for any thread. The last one cancels a fetch.
///
/// A token is valid if one of the keys has signed it, `iss` is the issuer, `aud` is or holds the audience, `exp` is
/// still ahead, and any `nbf` has passed. Its own `jwk`, `jku` and `x5u` are never used.
///
/// - A JWKS is outside any `max_memory`. Secrets in it, and keys for other uses or algorithms, are left out.
/// - One fetch runs at a time, for all who wait. The next starts at least 5 s later, unless `jwks_refresh` is shorter,
///   so forged tokens cannot flood the issuer.
/// - Keys that are older than `jwks_refresh` are replaced in the background. If they are twice as old, callers wait.
/// - A fetch that fails is logged. For `jwks_refresh` after that, and at least a minute, old keys serve with no wait.
class jwt_verifier {
 public:
  /// Fetches nothing yet. Throws an `argument` error that names a bad option.
  explicit jwt_verifier(const jwt_options& options);
  // Never moved from, so that no handle is ever empty.
  jwt_verifier(const jwt_verifier&) noexcept = default;
  jwt_verifier& operator=(const jwt_verifier&) noexcept = default;
  ~jwt_verifier() = default;

  /// The token's claims as a `T`. It borrows nothing, and fails with an `http::error` that says why: 401, 403 for a
  /// missing scope, or 503 if the keys cannot be had. Keys are fetched on the loop that an `http::client` would take.
  /// Cancelling ends the wait for them, and leaves the fetch to the others that wait.
  template <class T>
  xfuture<T> verify(std::string_view token) const {
    return claims_of(token).then([](const std::string& claims) { return detail::read_claims<T>(claims); });
  }

 private:
  friend secured detail::make_jwt_auth(const jwt_verifier& verifier, detail::claims_keeper keep);

  xfuture<std::string> claims_of(std::string_view token) const;

  std::shared_ptr<const detail::token_checker> core_;
};

/// Middleware that lets a request through only with a good bearer token. It leaves the claims for `api::local<T>`, and
/// their `sub` as the `http::principal`. Its refusals are those of `verify`, as `http::error`s that error hooks see.
/// `WWW-Authenticate` has `invalid_token` or `insufficient_scope` and the reason, as in RFC 6750, or only the realm if
/// there is no token or more than one `Authorization` field. It shares the cache of `verifier`.
template <class T>
secured jwt_auth(const jwt_verifier& verifier) {
  return detail::make_jwt_auth(
      verifier, [](http::request& incoming, std::string_view claims) { incoming.set(detail::read_claims<T>(claims)); });
}
template <class T>
secured jwt_auth(const jwt_options& options) {
  return jwt_auth<T>(jwt_verifier(options));
}

struct issue_jwt_options {
  jwt_key key;  ///< a secret or a private key
  std::string issuer = {};
  std::string audience = {};
  std::chrono::seconds lifetime = std::chrono::minutes(15);  ///< a token cannot be withdrawn sooner
};

namespace detail {
std::string sign_claims(std::string_view claims, const issue_jwt_options& options);
}

/// A signed token with the fields of `claims`, which anyone who has it can read. `iss`, `aud`, `iat` and `exp` come
/// from the options and the clock, in place of any fields of those names. Any thread. Throws an `argument` error for a
/// bad option, and unless `claims` is written as a JSON object.
template <class T>
std::string issue_jwt(const T& claims, const issue_jwt_options& options) {
  return detail::sign_claims(to_json(claims), options);
}

/// Answers with the public halves of `keys`, for the `jwks_url` of other services.
/// Throws an `argument` error if one is a secret.
/// To change a key, publish the new one beside the old, then sign with it, and remove the old one when its last token
/// has expired.
http::handler jwks(const std::vector<jwt_key>& keys);

}  // namespace xf::api
