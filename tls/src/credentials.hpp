#pragma once

#include <ctime>
#include <string>
#include <string_view>
#include <vector>

#include "tls/src/decoding.hpp"

// Whatever fails here throws an error that names the file and the cause.
namespace xf::tls::detail {

/// A certificate with its chain, and the key that matches it.
class credentials {
 public:
  /// Logs a warning for each certificate that is not valid now.
  credentials(const certificate_source& cert, const certificate_source& key);

  X509* certificate() const noexcept { return certificates_.front().get(); }
  /// The certificate and its chain.
  std::string pem() const;

  /// RSA or ECDSA, say. One connection has room for one certificate of each.
  int key_type() const noexcept { return EVP_PKEY_get_base_id(key_.get()); }
  /// Logs a warning for each certificate that expired after `since`, and by `now`.
  void warn_of_expiry(std::time_t since, std::time_t now) const;

  /// Throws if OpenSSL's security level refuses them.
  void use_in(SSL_CTX* context) const;
  bool use_in(SSL* ssl) const noexcept;

 private:
  static void free_chain(STACK_OF(X509) * chain) noexcept { sk_X509_free(chain); }

  void warn(const X509* about, const std::string& problem) const;

  std::string operation_;
  std::string origin_;  // as warnings name it
  std::vector<owned_certificate> certificates_;
  owned<STACK_OF(X509), free_chain> chain_;
  owned_key key_;
};

/// Makes `context` trust the certificates in a file and in a text, either of which may be empty, and returns them.
std::vector<owned_certificate> trust(SSL_CTX* context, std::string_view file, std::string_view text);

}  // namespace xf::tls::detail
