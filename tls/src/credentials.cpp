#include "tls/src/credentials.hpp"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <limits>

#include <xfuture/core/log.hpp>

#include "tls/src/x509.hpp"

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

}  // namespace xf::tls::detail
