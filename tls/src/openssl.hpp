#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/core/error.hpp>

namespace xf::tls::detail {

template <auto Free>
struct freed_by {
  template <class T>
  void operator()(T* object) const noexcept {
    Free(object);
  }
};

template <class T, auto Free>
using owned = std::unique_ptr<T, freed_by<Free>>;

using owned_bio = owned<BIO, BIO_free>;
using owned_certificate = owned<X509, X509_free>;
using owned_context = owned<SSL_CTX, SSL_CTX_free>;
using owned_key = owned<EVP_PKEY, EVP_PKEY_free>;
using owned_ssl = owned<SSL, SSL_free>;

/// Says why OpenSSL's last call on this thread failed, and empties its queue of errors.
error take_error(error_kind kind, std::string_view operation) noexcept;

/// Throws unless `succeeded`. For calls that fail only without memory, or with a broken installation.
void check(bool succeeded);

template <class T>
T* checked(T* made) {
  check(made != nullptr);
  return made;
}

/// With the versions, groups and modes that servers and clients share.
owned_context make_context(const SSL_METHOD* method);

/// The list as TLS sends it. Throws an `argument` error for a name that cannot be sent.
std::string encode_alpn(const std::vector<std::string>& protocols);
/// Empty if there is none.
std::string_view agreed_protocol(const SSL* ssl) noexcept;

bool is_ip_address(const std::string& text) noexcept;
/// Whether it has the form of one, in ASCII and without a final dot.
bool is_host_name(std::string_view text) noexcept;

}  // namespace xf::tls::detail
