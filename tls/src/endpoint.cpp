#include "tls/src/endpoint.hpp"

#include <algorithm>

#include "tls/src/x509.hpp"

namespace xf::tls::detail {
namespace {

constexpr std::time_t longest_session = 24L * 60 * 60;
constexpr std::size_t most_names_shown = 4;
constexpr std::size_t longest_name_shown = 100;

// The peer chose this text.
std::string printable(std::string name) {
  name.resize(std::min(name.size(), longest_name_shown));
  std::replace_if(name.begin(), name.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return name;
}

std::string describe_names(const X509* certificate) {
  const std::vector<std::string> names = names_of(certificate);
  if (names.empty()) return "no host";
  std::string list;
  for (std::size_t index = 0; index < std::min(names.size(), most_names_shown); ++index) {
    list.append(index == 0 ? "" : ", ").append(printable(names[index]));
  }
  if (names.size() > most_names_shown) list += " and " + std::to_string(names.size() - most_names_shown) + " more";
  return list;
}

std::string describe_refusal(X509_STORE_CTX* store) {
  const int code = X509_STORE_CTX_get_error(store);
  const X509* const certificate = X509_STORE_CTX_get_current_cert(store);
  const std::string which = X509_STORE_CTX_get_error_depth(store) == 0 ? "certificate" : "an issuer's certificate";
  switch (code) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH: return "certificate is for " + describe_names(certificate);
    case X509_V_ERR_CERT_HAS_EXPIRED: return which + ' ' + describe_expiry(certificate);
    case X509_V_ERR_CERT_NOT_YET_VALID: return which + ' ' + describe_start(certificate);
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT: return "certificate is not trusted: it is self-signed";
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE: return "certificate is not trusted: its issuer is unknown";
    default: return which + " is not trusted: " + X509_verify_cert_error_string(code);
  }
}

}  // namespace

endpoint::endpoint(SSL_CTX* context) : ssl_(checked(SSL_new(context))) {
  check(SSL_set_app_data(ssl(), this) == 1);
  SSL_set_info_callback(ssl(), note_event);
}

std::time_t endpoint::end_of_new_session() const noexcept {
  std::time_t end = began_ + longest_session;
  if (SSL_get_verify_mode(ssl()) == SSL_VERIFY_NONE) return end;
  const STACK_OF(X509)* const chain = SSL_get0_verified_chain(ssl());
  for (int index = 0; index < sk_X509_num(chain); ++index) end = std::min(end, expiry_of(sk_X509_value(chain, index)));
  return end;
}

void endpoint::note_event(const SSL* ssl, int event, int detail) noexcept {
  if (event == SSL_CB_HANDSHAKE_DONE) of(ssl).on_handshake_done();
  if ((event & SSL_CB_ALERT) != 0 && (detail >> 8) == SSL3_AL_FATAL) of(ssl).on_fatal_alert();
  if (event == SSL_CB_READ_ALERT && detail == ((SSL3_AL_WARNING << 8) | SSL_AD_CLOSE_NOTIFY)) {
    of(ssl).got_close_notify_ = true;
  }
}

int endpoint::note_verdict(int accepted, X509_STORE_CTX* store) noexcept {
  if (accepted != 0) return accepted;
  endpoint& self = of(static_cast<SSL*>(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx())));
  try {
    self.refusal_ = error(error_kind::protocol, "", describe_refusal(store));
  } catch (const std::bad_alloc&) {
    self.refusal_ = error::out_of_memory();
  }
  return 0;
}

}  // namespace xf::tls::detail
