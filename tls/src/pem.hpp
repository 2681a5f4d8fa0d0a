#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tls/src/openssl.hpp"

// Whatever fails here throws an error that names the file and the cause.
namespace xf::tls::detail {

struct pem_source {
  enum class form : bool { text, file };

  form kind;
  std::string_view content;
};

/// A certificate with its chain, and the key that matches it.
class credentials {
 public:
  credentials(const pem_source& cert, const pem_source& key);

  X509* certificate() const noexcept { return certificates_.front().get(); }
  /// The certificate and its chain.
  std::string pem() const;

  /// Throws if OpenSSL's security level refuses them.
  void use_in(SSL_CTX* context) const;
  bool use_in(SSL* ssl) const noexcept;

 private:
  static void free_chain(STACK_OF(X509) * chain) noexcept { sk_X509_free(chain); }

  std::string operation_;
  std::vector<owned_certificate> certificates_;
  owned<STACK_OF(X509), free_chain> chain_;
  owned_key key_;
};

/// Makes `context` trust the certificates in a file and in a text, either of which may be empty, and returns them.
std::vector<owned_certificate> trust(SSL_CTX* context, std::string_view file, std::string_view text);

std::string to_pem(const X509* certificate);
std::string to_pem(const EVP_PKEY* key);
/// As in RFC 2253.
std::string subject_of(const X509* certificate);
/// The host names and IP addresses that it is for.
std::vector<std::string> names_of(const X509* certificate);

}  // namespace xf::tls::detail
