#include "tls/src/endpoint.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "tls/src/pem.hpp"

namespace xf::tls::detail {
namespace {

constexpr std::size_t most_names_shown = 4;
constexpr std::size_t longest_name_shown = 100;

// The peer chose this text.
std::string printable(std::string name) {
  name.resize(std::min(name.size(), longest_name_shown));
  std::replace_if(name.begin(), name.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return name;
}

std::string whom_it_is_for(const X509* certificate) {
  const std::vector<std::string> names = names_of(certificate);
  if (names.empty()) return "no host";
  std::string list;
  for (std::size_t index = 0; index < std::min(names.size(), most_names_shown); ++index) {
    list.append(index == 0 ? "" : ", ").append(printable(names[index]));
  }
  if (names.size() > most_names_shown) list += " and " + std::to_string(names.size() - most_names_shown) + " more";
  return list;
}

std::string text_of(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M UTC", &parts)};
}

std::string describe_refusal(X509_STORE_CTX* store) {
  const int code = X509_STORE_CTX_get_error(store);
  const X509* const certificate = X509_STORE_CTX_get_current_cert(store);
  const std::string which = X509_STORE_CTX_get_error_depth(store) == 0 ? "certificate" : "an issuer's certificate";
  switch (code) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH: return "certificate is for " + whom_it_is_for(certificate);
    case X509_V_ERR_CERT_HAS_EXPIRED: return which + " expired on " + text_of(X509_get0_notAfter(certificate));
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return which + " is not valid until " + text_of(X509_get0_notBefore(certificate));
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

void endpoint::note_event(const SSL* ssl, int event, int detail) noexcept {
  if (event == SSL_CB_READ_ALERT && detail == ((SSL3_AL_WARNING << 8) | SSL_AD_CLOSE_NOTIFY)) {
    of(ssl).heard_goodbye_ = true;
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
