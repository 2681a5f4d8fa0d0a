#pragma once

#include <openssl/evp.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/api/jwt.hpp>

#include "api/src/auth/crypto.hpp"

namespace xf::api::detail {

/// The members of a JSON Web Key (RFC 7517) that a public key for signatures may have.
struct jwk {
  std::string kty;
  std::optional<std::string> kid, alg, use, crv, n, e, x, y;
  std::optional<std::vector<std::string>> key_ops;
};

using owned_key = owned<EVP_PKEY, EVP_PKEY_free>;

/// A key, with the one algorithm of RFC 7518 or RFC 8037 that it is for. Its const methods are for any thread.
class jws_key {
 public:
  static const jws_key& of(const jwt_key& handle) noexcept { return *handle.core_; }

  /// These throw an `argument` error for a key that is weak or of another kind.
  jws_key(std::string_view secret, std::string id);
  jws_key(owned_key key, bool is_private, std::string id);
  /// Nothing for a key that is damaged, or is meant for another use or algorithm.
  static std::optional<jws_key> from_jwk(const jwk& published);

  std::string_view algorithm() const noexcept { return algorithm_; }
  const std::string& id() const noexcept { return id_; }
  bool is_secret() const noexcept { return key_ == nullptr; }
  bool can_sign() const noexcept { return can_sign_; }

  std::string sign(std::string_view input) const;
  bool verifies(std::string_view input, std::string_view signature) const;

  /// The members of its JWK that make the public key. Neither this nor the next is for a secret.
  std::map<std::string, std::string> public_members() const;
  void name_by_thumbprint();

 private:
  bool is_ecdsa() const noexcept { return algorithm_ == "ES256"; }
  const char* digest() const noexcept { return algorithm_ == "EdDSA" ? nullptr : "SHA256"; }

  std::string secret_;
  owned_key key_;
  std::string_view algorithm_;
  std::string id_;
  bool can_sign_;
};

}  // namespace xf::api::detail
