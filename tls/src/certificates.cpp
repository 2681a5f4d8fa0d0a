#include "tls/src/certificates.hpp"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <limits>

#include <xfuture/core/log.hpp>

namespace xf::tls::detail {
namespace {

using certificate_iterator = std::vector<owned_certificate>::iterator;

bool has_issued(const owned_certificate& issuer, const owned_certificate& subject) noexcept {
  return X509_cmp(issuer.get(), subject.get()) != 0 && X509_check_issued(issuer.get(), subject.get()) == X509_V_OK;
}

/// The one that belongs to the key, or the end. A later one that issued another is an authority's, and not the owner's.
certificate_iterator find_own(std::vector<owned_certificate>& all, const EVP_PKEY* key) noexcept {
  const auto found =
      std::ranges::find_if(all, [&](const auto& each) { return X509_check_private_key(each.get(), key) == 1; });
  if (found == all.begin() || found == all.end()) return found;
  return std::ranges::any_of(all, [&](const auto& each) { return has_issued(*found, each); }) ? all.end() : found;
}

/// Puts `own` first, and after each certificate its issuer. Any others keep their order, at the end.
void order_chain(std::vector<owned_certificate>& all, certificate_iterator own) noexcept {
  for (auto place = all.begin(), next = own; next != all.end(); ++place) {
    std::rotate(place, next, next + 1);
    next = std::find_if(place + 1, all.end(), [&](const auto& each) { return has_issued(each, *place); });
  }
}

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

credentials::credentials(const certificate_source& cert, const certificate_source& key)
    : operation_(loading("certificate", cert)),
      origin_(cert.kind == certificate_source::form::file ? cert.content : "TLS"),
      certificates_(read_certificates(cert, operation_)),
      chain_(checked(sk_X509_new_null())) {
  const std::string operation = loading("key", key);
  key_ = read_key(key, operation);
  const auto own = find_own(certificates_, key_.get());
  if (own == certificates_.end()) {
    refuse(operation,
           "it does not match the certificate" + (cert.kind == certificate_source::form::file ? ' ' + origin_ : ""));
  }
  order_chain(certificates_, own);
  ERR_clear_error();
  for (std::size_t index = 1; index < certificates_.size(); ++index) {
    check(sk_X509_push(chain_.get(), certificates_[index].get()) > 0);
  }

  const std::time_t now = std::time(nullptr);
  warn_of_expiry(std::numeric_limits<std::time_t>::min(), now);
  for (const owned_certificate& each : certificates_) {
    if (start_of(each.get()) > now) warn(each.get(), describe_start(each.get()));
  }
}

void credentials::warn_of_expiry(std::time_t since, std::time_t now) const {
  for (const owned_certificate& each : certificates_) {
    const std::time_t expiry = expiry_of(each.get());
    if (expiry > since && expiry <= now) warn(each.get(), describe_expiry(each.get()));
  }
}

void credentials::warn(const X509* about, const std::string& problem) const {
  log(log_level::warning, origin_, "the certificate " + subject_of(about) + ' ' + problem);
}

std::string credentials::pem() const {
  std::string text;
  for (const owned_certificate& each : certificates_) text += to_pem(each.get());
  return text;
}

void credentials::use_in(SSL_CTX* context) const {
  if (SSL_CTX_use_cert_and_key(context, certificate(), key_.get(), chain_.get(), 1) != 1) {
    take_error(error_kind::argument, operation_).raise();
  }
}

bool credentials::use_in(SSL* ssl) const noexcept {
  return SSL_use_cert_and_key(ssl, certificate(), key_.get(), chain_.get(), 1) == 1;
}

std::vector<owned_certificate> trust(SSL_CTX* context, std::string_view file, std::string_view text) {
  std::vector<owned_certificate> trusted;
  for (const certificate_source& source :
       {certificate_source{certificate_source::form::file, file}, {certificate_source::form::text, text}}) {
    if (source.content.empty()) continue;
    for (owned_certificate& each : read_certificates(source, loading("trusted certificates", source))) {
      check(X509_STORE_add_cert(SSL_CTX_get_cert_store(context), each.get()) == 1);
      trusted.push_back(std::move(each));
    }
  }
  return trusted;
}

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

}  // namespace xf::tls::detail
