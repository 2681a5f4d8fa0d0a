#include "api/src/acme/keys.hpp"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "api/src/auth/jws_key.hpp"

namespace xf::api::detail {
namespace {

constexpr std::size_t longest_common_name = 64;

owned_key new_key() { return owned_key(checked(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"))); }

std::string pem_of(const EVP_PKEY* key) {
  const owned<BIO, BIO_free> text(checked(BIO_new(BIO_s_mem())));
  check_openssl(PEM_write_bio_PrivateKey(text.get(), key, nullptr, nullptr, 0, nullptr, nullptr) == 1);
  char* data = nullptr;
  const long size = BIO_get_mem_data(text.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

void free_extensions(STACK_OF(X509_EXTENSION) * all) noexcept { sk_X509_EXTENSION_pop_free(all, X509_EXTENSION_free); }

void add_alternative_name(X509_REQ* request, const std::string& name) {
  const owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      checked(X509V3_EXT_nconf_nid(nullptr, nullptr, NID_subject_alt_name, ("DNS:" + name).c_str())));
  STACK_OF(X509_EXTENSION)* list = nullptr;
  checked(X509v3_add_ext(&list, extension.get(), -1));
  const owned<STACK_OF(X509_EXTENSION), free_extensions> extensions(list);
  check_openssl(X509_REQ_add_extensions(request, extensions.get()) == 1);
}

// Some authorities want a common name as well.
void set_common_name(X509_REQ* request, const std::string& name) {
  const owned<X509_NAME, X509_NAME_free> subject(checked(X509_NAME_new()));
  check_openssl(X509_NAME_add_entry_by_NID(subject.get(), NID_commonName, MBSTRING_ASC, octets(name),
                                           static_cast<int>(name.size()), -1, 0) == 1 &&
                X509_REQ_set_subject_name(request, subject.get()) == 1);
}

}  // namespace

std::string new_key_pem() { return pem_of(new_key().get()); }

signing_request new_signing_request(const std::string& name) {
  const owned_key key = new_key();
  const owned<X509_REQ, X509_REQ_free> request(checked(X509_REQ_new()));
  if (name.size() <= longest_common_name) set_common_name(request.get(), name);
  add_alternative_name(request.get(), name);
  check_openssl(X509_REQ_set_pubkey(request.get(), key.get()) == 1 &&
                X509_REQ_sign(request.get(), key.get(), EVP_sha256()) > 0);

  std::string der(static_cast<std::size_t>(std::max(i2d_X509_REQ(request.get(), nullptr), 0)), '\0');
  unsigned char* at = octets_to_fill(der);
  check_openssl(!der.empty() && i2d_X509_REQ(request.get(), &at) > 0);
  return {pem_of(key.get()), std::move(der)};
}

}  // namespace xf::api::detail
