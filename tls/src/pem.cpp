#include "tls/src/pem.hpp"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <cerrno>
#include <cstdio>

namespace xf::tls::detail {
namespace {

constexpr std::size_t largest_pem = std::size_t{16} * 1024 * 1024;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

[[noreturn]] void refuse(std::string_view operation, std::string_view reason) {
  ERR_clear_error();
  throw exception(error_kind::argument, operation, reason);
}

bool looks_like_pem(std::string_view text) noexcept { return text.find("-----BEGIN ") != std::string_view::npos; }

// It never quotes PEM text, which may be a key.
std::string loading(std::string_view what, const pem_source& source) {
  std::string operation = "load the " + std::string(what);
  if (source.kind == pem_source::form::text) return operation;
  if (source.content.empty()) refuse(operation, "the path is empty");
  if (looks_like_pem(source.content)) refuse(operation, "PEM text was given where a path belongs");
  if (source.content.find('\0') != std::string_view::npos) refuse(operation, "the path holds a NUL");
  return operation.append(" ").append(source.content);
}

void close_file(std::FILE* file) noexcept { std::fclose(file); }

std::string read_file(const std::string& path, std::string_view operation) {
  const owned<std::FILE, close_file> file(std::fopen(path.c_str(), "rbe"));
  if (file == nullptr) error::from_errno(operation, errno).raise();
  std::string text;
  std::array<char, 4096> piece;
  while (text.size() <= largest_pem && std::feof(file.get()) == 0) {
    const std::size_t count = std::fread(piece.data(), 1, piece.size(), file.get());
    if (std::ferror(file.get()) != 0) error::from_errno(operation, errno).raise();
    text.append(piece.data(), count);
  }
  return text;
}

owned_bio open_pem(const pem_source& source, std::string_view operation) {
  const std::string content(source.content);
  const std::string text = source.kind == pem_source::form::file ? read_file(content, operation) : content;
  if (text.empty()) refuse(operation, "it is empty");
  if (text.size() > largest_pem) refuse(operation, "it is larger than 16 MiB");
  if (!looks_like_pem(text)) refuse(operation, "it is not PEM: there is no -----BEGIN line");

  owned_bio bio(checked(BIO_new(BIO_s_mem())));
  BIO_set_mem_eof_return(bio.get(), 0);
  // Files that were joined have their byte-order marks in the middle.
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find(byte_order_mark));
    check(part.empty() || BIO_write(bio.get(), part.data(), static_cast<int>(part.size())) > 0);
    rest.remove_prefix(std::min(rest.size(), part.size() + byte_order_mark.size()));
  }
  return bio;
}

// Without a callback, OpenSSL would prompt on the terminal.
int give_no_password(char* /*into*/, int /*room*/, int /*writing*/, void* asked) noexcept {
  *static_cast<bool*>(asked) = true;
  return -1;
}

std::vector<owned_certificate> read_certificates(const pem_source& source, std::string_view operation) {
  const owned_bio bio = open_pem(source, operation);
  std::vector<owned_certificate> found;
  bool encrypted = false;
  while (owned_certificate next{PEM_read_bio_X509_AUX(bio.get(), nullptr, give_no_password, &encrypted)}) {
    found.push_back(std::move(next));
  }
  const unsigned long ending = ERR_peek_last_error();
  if (ERR_GET_LIB(ending) != ERR_LIB_PEM || ERR_GET_REASON(ending) != PEM_R_NO_START_LINE) {
    refuse(operation, "certificate " + std::to_string(found.size() + 1) + " in it is damaged or cut short");
  }
  if (found.empty()) refuse(operation, "it holds no certificate");
  // OpenSSL decodes extensions at their first use, and threads would race to be first. This makes it do so now.
  for (const owned_certificate& each : found) X509_check_purpose(each.get(), -1, 0);
  ERR_clear_error();
  return found;
}

owned_key read_key(const pem_source& source, std::string_view operation) {
  bool encrypted = false;
  owned_key key(PEM_read_bio_PrivateKey(open_pem(source, operation).get(), nullptr, give_no_password, &encrypted));
  if (encrypted) refuse(operation, "it is encrypted: decrypt it first, as with `openssl pkey`");
  if (key == nullptr) refuse(operation, "it holds no private key, or a damaged one");
  ERR_clear_error();
  return key;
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

credentials::credentials(const pem_source& cert, const pem_source& key)
    : operation_(loading("certificate", cert)),
      certificates_(read_certificates(cert, operation_)),
      chain_(checked(sk_X509_new_null())) {
  for (std::size_t index = 1; index < certificates_.size(); ++index) {
    check(sk_X509_push(chain_.get(), certificates_[index].get()) > 0);
  }
  const std::string operation = loading("key", key);
  key_ = read_key(key, operation);
  if (X509_check_private_key(certificate(), key_.get()) != 1) {
    const std::string path = cert.kind == pem_source::form::file ? ' ' + std::string(cert.content) : "";
    refuse(operation, "it does not match the certificate" + path);
  }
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
  SSL_certs_clear(ssl);
  return SSL_use_cert_and_key(ssl, certificate(), key_.get(), chain_.get(), 1) == 1;
}

std::vector<owned_certificate> trust(SSL_CTX* context, std::string_view file, std::string_view text) {
  std::vector<owned_certificate> trusted;
  for (const pem_source& source : {pem_source{pem_source::form::file, file}, {pem_source::form::text, text}}) {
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
