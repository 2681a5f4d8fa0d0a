#include "tls/src/decoding.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <optional>

#include "tls/src/pem.hpp"

namespace xf::tls::detail {
namespace {

using certificate_list = std::vector<owned_certificate>;
using owned_pkcs7 = owned<PKCS7, PKCS7_free>;

constexpr std::size_t largest_source = std::size_t{16} * 1024 * 1024;
constexpr std::string_view of_no_known_form = "it is not PEM, DER or PKCS #12, or it is damaged";
// The version field, with which a certificate in DER starts after two lengths.
constexpr std::string_view mark_of_der_certificate = "\xA0\x03\x02\x01\x02";

void close_file(std::FILE* file) noexcept { std::fclose(file); }

std::string read_file(const std::string& path, std::string_view operation) {
  const owned<std::FILE, close_file> file(std::fopen(path.c_str(), "rbe"));
  if (file == nullptr) error::from_errno(operation, errno).raise();
  std::string text;
  std::array<char, 4096> piece;
  while (text.size() <= largest_source && std::feof(file.get()) == 0) {
    const std::size_t count = std::fread(piece.data(), 1, piece.size(), file.get());
    if (std::ferror(file.get()) != 0) error::from_errno(operation, errno).raise();
    text.append(piece.data(), count);
  }
  return text;
}

std::string content_of(const certificate_source& source, std::string_view operation) {
  std::string content(source.content);
  if (source.kind == certificate_source::form::file) content = read_file(content, operation);
  if (content.empty()) refuse(operation, "it is empty");
  if (content.size() > largest_source) refuse(operation, "it is larger than 16 MiB");
  return content;
}

/// It borrows `content`.
owned_bio reader_of(std::string_view content) {
  return owned_bio(checked(BIO_new_mem_buf(content.data(), static_cast<int>(content.size()))));
}

bool starts_with_der(std::string_view content) noexcept {
  const auto* at = reinterpret_cast<const unsigned char*>(content.data());
  long size = 0;
  int tag = 0;
  int tag_class = 0;
  const int form = ASN1_get_object(&at, &size, &tag, &tag_class, static_cast<long>(content.size()));
  return form == V_ASN1_CONSTRUCTED && tag == V_ASN1_SEQUENCE;
}

/// For OpenSSL's callback, without which it would prompt on the terminal.
struct password_callback {
  static int give(char* into, int room, int /*writing*/, void* callback) noexcept {
    auto& self = *static_cast<password_callback*>(callback);
    self.was_asked = true;
    if (self.password.empty() || self.password.size() > static_cast<std::size_t>(room)) return -1;
    return static_cast<int>(self.password.copy(into, self.password.size()));
  }

  std::string_view password = {};
  bool was_asked = false;
};

[[noreturn]] void refuse_to_decrypt(std::string_view password, std::string_view operation) {
  bool lacks_cipher = false;
  while (const unsigned long code = ERR_get_error()) {
    lacks_cipher =
        lacks_cipher || (ERR_GET_LIB(code) == ERR_LIB_EVP && ERR_GET_REASON(code) == ERR_GET_REASON(ERR_R_UNSUPPORTED));
  }
  if (lacks_cipher) {
    refuse(operation, "it is encrypted with a cipher that OpenSSL has retired, such as RC2: export it again with AES");
  }
  refuse(operation, password.empty() ? "it is encrypted, and no password was given" : "the password is wrong");
}

void free_with_certificates(STACK_OF(X509) * stack) noexcept { sk_X509_pop_free(stack, X509_free); }

void add_all(certificate_list& found, const STACK_OF(X509) * stack) {
  for (int index = 0; index < sk_X509_num(stack); ++index) {
    found.push_back(owned_certificate(checked(X509_dup(sk_X509_value(stack, index)))));
  }
}

bool add_pkcs7(certificate_list& found, const owned_pkcs7& bundle) {
  if (bundle == nullptr || OBJ_obj2nid(bundle->type) != NID_pkcs7_signed || bundle->d.sign == nullptr) return false;
  add_all(found, bundle->d.sign->cert);
  return true;
}

struct pkcs12_content {
  certificate_list certificates;
  owned_key key;
};

/// Nothing if `content` is of another form.
std::optional<pkcs12_content> open_pkcs12(std::string_view content, std::string_view password,
                                          std::string_view operation) {
  const owned<PKCS12, PKCS12_free> file(d2i_PKCS12_bio(reader_of(content).get(), nullptr));
  if (file == nullptr) return std::nullopt;
  EVP_PKEY* key = nullptr;
  X509* leaf = nullptr;
  STACK_OF(X509)* others = nullptr;
  const auto opens_with = [&](const std::string& text) {
    return PKCS12_parse(file.get(), text.c_str(), &key, &leaf, &others) == 1;
  };
  // One password may be given for several files, not all of which need it.
  if (!opens_with(std::string(password)) && !opens_with("")) refuse_to_decrypt(password, operation);
  pkcs12_content opened{.certificates = {}, .key = owned_key(key)};
  owned_certificate first(leaf);
  const owned<STACK_OF(X509), free_with_certificates> rest(others);
  if (first != nullptr) opened.certificates.push_back(std::move(first));
  add_all(opened.certificates, rest.get());
  return opened;
}

[[noreturn]] void refuse_next_after(const certificate_list& found, std::string_view operation) {
  refuse(operation, "certificate " + std::to_string(found.size() + 1) + " in it is damaged or cut short");
}

certificate_list certificates_in(const std::vector<pem_block>& blocks, std::string_view operation) {
  certificate_list found;
  password_callback none;
  for (const auto& [label, text] : blocks) {
    if (label == "PKCS7") {
      const owned_pkcs7 bundle(PEM_read_bio_PKCS7(reader_of(text).get(), nullptr, password_callback::give, &none));
      if (!add_pkcs7(found, bundle)) refuse_next_after(found, operation);
    } else if (label.ends_with("CERTIFICATE")) {
      owned_certificate next(PEM_read_bio_X509_AUX(reader_of(text).get(), nullptr, password_callback::give, &none));
      if (next == nullptr) refuse_next_after(found, operation);
      found.push_back(std::move(next));
    }
  }
  return found;
}

certificate_list certificates_in_der(std::string_view content, std::string_view password, std::string_view operation) {
  if (auto opened = open_pkcs12(content, password, operation)) return std::move(opened->certificates);
  certificate_list found;
  if (add_pkcs7(found, owned_pkcs7(d2i_PKCS7_bio(reader_of(content).get(), nullptr)))) return found;
  if (!starts_with_der(content)) refuse(operation, of_no_known_form);

  while (content.find_first_not_of(" \t\r\n") != std::string_view::npos) {
    const auto* const start = reinterpret_cast<const unsigned char*>(content.data());
    const unsigned char* end = start;
    owned_certificate next(d2i_X509(nullptr, &end, static_cast<long>(content.size())));
    if (next == nullptr && found.empty()) break;
    if (next == nullptr) refuse_next_after(found, operation);
    found.push_back(std::move(next));
    content.remove_prefix(static_cast<std::size_t>(end - start));
  }
  return found;
}

owned_key key_in(const std::vector<pem_block>& blocks, password_callback& callback) {
  const auto key = std::ranges::find_if(blocks, [](const auto& each) { return each.label.ends_with("PRIVATE KEY"); });
  if (key == blocks.end()) return nullptr;
  return owned_key(PEM_read_bio_PrivateKey(reader_of(key->text).get(), nullptr, password_callback::give, &callback));
}

owned_key key_in_der(std::string_view content, password_callback& callback, std::string_view operation) {
  if (auto opened = open_pkcs12(content, callback.password, operation)) return std::move(opened->key);
  if (!starts_with_der(content)) refuse(operation, of_no_known_form);
  owned_key key(d2i_PKCS8PrivateKey_bio(reader_of(content).get(), nullptr, password_callback::give, &callback));
  if (!callback.was_asked) key.reset(d2i_PrivateKey_bio(reader_of(content).get(), nullptr));
  return key;
}

}  // namespace

void refuse(std::string_view operation, std::string_view reason) {
  ERR_clear_error();
  throw exception(error_kind::argument, operation, reason);
}

// It never quotes PEM text, which may be a key.
std::string loading(std::string_view what, const certificate_source& source) {
  std::string operation = "load the " + std::string(what);
  const std::string_view path = source.content;
  if (source.kind == certificate_source::form::text) return operation;
  if (path.empty()) refuse(operation, "the path is empty");
  if (path.find("-----BEGIN ") != std::string_view::npos) refuse(operation, "PEM text was given where a path belongs");
  if (path.find('\0') != std::string_view::npos) refuse(operation, "the path holds a NUL");
  return operation.append(" ").append(path);
}

certificate_list read_certificates(const certificate_source& source, std::string_view operation) {
  const std::string content = content_of(source, operation);
  const std::vector<pem_block> blocks = pem_blocks_in(content);
  if (!blocks.empty() && content.find(mark_of_der_certificate) != std::string::npos) {
    refuse(operation, "it mixes PEM and DER: convert one to the other");
  }
  certificate_list found =
      blocks.empty() ? certificates_in_der(content, source.password, operation) : certificates_in(blocks, operation);
  if (found.empty()) refuse(operation, "it holds no certificate");
  // OpenSSL decodes extensions at their first use, and threads would race to be first. This makes it do so now.
  for (const owned_certificate& each : found) X509_check_purpose(each.get(), -1, 0);
  ERR_clear_error();
  return found;
}

owned_key read_key(const certificate_source& source, std::string_view operation) {
  const std::string content = content_of(source, operation);
  const std::vector<pem_block> blocks = pem_blocks_in(content);
  password_callback callback{source.password};
  owned_key key = blocks.empty() ? key_in_der(content, callback, operation) : key_in(blocks, callback);
  if (key == nullptr && callback.was_asked) refuse_to_decrypt(source.password, operation);
  if (key == nullptr) refuse(operation, "it holds no private key, or a damaged one");
  ERR_clear_error();
  return key;
}

}  // namespace xf::tls::detail
