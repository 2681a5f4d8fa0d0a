#include "tls/src/x509.hpp"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>

#include "net/internal/address_text.hpp"

namespace xf::tls::detail {
namespace {

std::time_t seconds_of(const ASN1_TIME* time) noexcept {
  std::tm parts{};
  return ASN1_TIME_to_tm(time, &parts) == 1 ? ::timegm(&parts) : 0;
}

std::string text_of(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M UTC", &parts)};
}

template <class Write>
std::string written_by(Write write) {
  const owned_bio bio(checked(BIO_new(BIO_s_mem())));
  check(write(bio.get()));
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return size > 0 ? std::string(data, static_cast<std::size_t>(size)) : std::string();
}

std::string contents_of(const ASN1_STRING* value) {
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(value)),
          static_cast<std::size_t>(ASN1_STRING_length(value))};
}

std::string ip_text_of(const ASN1_STRING* value) {
  const int size = ASN1_STRING_length(value);
  std::array<char, INET6_ADDRSTRLEN> text{'?'};
  if (size == 4 || size == 16) {
    ::inet_ntop(size == 4 ? AF_INET : AF_INET6, ASN1_STRING_get0_data(value), text.data(), text.size());
  }
  return text.data();
}

}  // namespace

std::string to_pem(const X509* certificate) {
  return written_by([&](BIO* out) { return PEM_write_bio_X509(out, certificate) == 1; });
}

std::string to_pem(const EVP_PKEY* key) {
  return written_by(
      [&](BIO* out) { return PEM_write_bio_PrivateKey(out, key, nullptr, nullptr, 0, nullptr, nullptr) == 1; });
}

std::time_t start_of(const X509* certificate) noexcept { return seconds_of(X509_get0_notBefore(certificate)); }

std::time_t expiry_of(const X509* certificate) noexcept { return seconds_of(X509_get0_notAfter(certificate)); }

std::string describe_expiry(const X509* certificate) {
  return "expired on " + text_of(X509_get0_notAfter(certificate));
}

std::string describe_start(const X509* certificate) {
  return "is not valid until " + text_of(X509_get0_notBefore(certificate));
}

std::string subject_of(const X509* certificate) {
  constexpr unsigned long in_utf8 = XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB;
  return written_by(
      [&](BIO* out) { return X509_NAME_print_ex(out, X509_get_subject_name(certificate), 0, in_utf8) >= 0; });
}

std::vector<std::string> names_of(const X509* certificate) {
  const owned<GENERAL_NAMES, GENERAL_NAMES_free> listed(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> names;
  bool has_host_name = false;
  for (int index = 0; index < sk_GENERAL_NAME_num(listed.get()); ++index) {
    const GENERAL_NAME* const name = sk_GENERAL_NAME_value(listed.get(), index);
    has_host_name = has_host_name || name->type == GEN_DNS;
    if (name->type == GEN_DNS) names.push_back(contents_of(name->d.dNSName));
    if (name->type == GEN_IPADD) names.push_back(ip_text_of(name->d.iPAddress));
  }
  // Verification falls back on the common name in the same way.
  const X509_NAME* const subject = X509_get_subject_name(certificate);
  if (const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1); index >= 0 && !has_host_name) {
    std::string common = contents_of(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    if (!is_ip_address(common)) names.push_back(std::move(common));
  }
  return names;
}

std::vector<std::string> lower_case_names_of(const X509* certificate) {
  std::vector<std::string> names = names_of(certificate);
  for (std::string& name : names) std::ranges::transform(name, name.begin(), net::detail::lower_case);
  return names;
}

}  // namespace xf::tls::detail
