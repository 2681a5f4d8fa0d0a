#include "tls/src/self_signed.hpp"

#include <openssl/sha.h>
#include <openssl/x509v3.h>

#include <array>

#include "tls/src/x509.hpp"

namespace xf::tls::detail {
namespace {

constexpr long seconds_in_a_day = 24L * 60 * 60;
constexpr long days_of_life = 365;
constexpr int serial_bits = 127;
constexpr std::size_t longest_common_name = 64;

std::string alternative_names(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) {
    const bool is_ip = is_ip_address(name);
    if (!is_ip && !is_host_name(std::string_view(name).substr(name.starts_with("*.") ? 2 : 0))) {
      throw exception(error_kind::argument, "make a self-signed certificate",
                      '"' + name + "\" is neither a host name nor an IP address");
    }
    list.append(list.empty() ? "" : ",").append(is_ip ? "IP:" : "DNS:").append(name);
  }
  return list;
}

void add_extension(X509* certificate, int id, const char* value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, certificate, certificate, nullptr, nullptr, 0);
  const owned<X509_EXTENSION, X509_EXTENSION_free> made(checked(X509V3_EXT_nconf_nid(nullptr, &context, id, value)));
  check(X509_add_ext(certificate, made.get(), -1) == 1);
}

// RFC 8737's acmeIdentifier: a critical extension that holds the digest as an octet string.
void add_acme_identifier(X509* certificate, std::string_view key_authorization) {
  std::array<unsigned char, 2 + SHA256_DIGEST_LENGTH> der = {V_ASN1_OCTET_STRING, SHA256_DIGEST_LENGTH};
  checked(SHA256(reinterpret_cast<const unsigned char*>(key_authorization.data()), key_authorization.size(), &der[2]));
  const owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> value(checked(ASN1_OCTET_STRING_new()));
  check(ASN1_OCTET_STRING_set(value.get(), der.data(), static_cast<int>(der.size())) == 1);
  const owned<ASN1_OBJECT, ASN1_OBJECT_free> id(checked(OBJ_txt2obj("1.3.6.1.5.5.7.1.31", 1)));
  const owned<X509_EXTENSION, X509_EXTENSION_free> made(
      checked(X509_EXTENSION_create_by_OBJ(nullptr, id.get(), 1, value.get())));
  check(X509_add_ext(certificate, made.get(), -1) == 1);
}

void set_random_serial(X509* certificate) {
  const owned<BIGNUM, BN_free> serial(checked(BN_new()));
  check(BN_rand(serial.get(), serial_bits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1);
  checked(BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)));
}

void set_names(X509* certificate, const std::string& common_name) {
  const owned<X509_NAME, X509_NAME_free> name(checked(X509_NAME_new()));
  check(X509_NAME_add_entry_by_NID(name.get(), NID_commonName, MBSTRING_ASC,
                                   reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1, 0) == 1);
  check(X509_set_subject_name(certificate, name.get()) == 1 && X509_set_issuer_name(certificate, name.get()) == 1);
}

}  // namespace

identity make_self_signed(const std::vector<std::string>& names, std::optional<std::string_view> key_authorization) {
  const std::string alternatives = alternative_names(names);
  const owned_key key(checked(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")));
  const owned_certificate made(checked(X509_new()));
  X509* const certificate = made.get();

  check(X509_set_version(certificate, X509_VERSION_3) == 1 && X509_set_pubkey(certificate, key.get()) == 1);
  set_random_serial(certificate);
  set_names(certificate, names.front().size() <= longest_common_name ? names.front() : "self-signed server");
  // From yesterday, for clients whose clocks are behind.
  checked(X509_gmtime_adj(X509_getm_notBefore(certificate), -seconds_in_a_day));
  checked(X509_gmtime_adj(X509_getm_notAfter(certificate), days_of_life * seconds_in_a_day));
  add_extension(certificate, NID_subject_alt_name, alternatives.c_str());
  add_extension(certificate, NID_basic_constraints, "critical,CA:FALSE");
  add_extension(certificate, NID_ext_key_usage, "serverAuth");
  // These two tell it from another with the same name, if a client trusts both.
  add_extension(certificate, NID_subject_key_identifier, "hash");
  add_extension(certificate, NID_authority_key_identifier, "keyid:always");
  if (key_authorization) add_acme_identifier(certificate, *key_authorization);
  check(X509_sign(certificate, key.get(), EVP_sha256()) > 0);
  return {to_pem(certificate), to_pem(key.get())};
}

}  // namespace xf::tls::detail
