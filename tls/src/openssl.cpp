#include "tls/src/openssl.hpp"

#include <arpa/inet.h>
#include <openssl/err.h>

#include <algorithm>

#include "tls/src/algorithms.hpp"

namespace xf::tls::detail {
namespace {

constexpr std::size_t longest_protocol_name = 255;
constexpr std::size_t longest_protocol_list = 4096;
constexpr std::size_t longest_host_name = 253;

// OpenSSL 3.2 and later add this one after the cause.
bool is_redundant(std::string_view reason) noexcept { return reason == "record layer failure"; }

// Otherwise OpenSSL takes itself apart at exit, under the loops and static objects that use it. Only the first use of
// OpenSSL can prevent that, so this runs before `main` and before the program's own static objects are made.
[[gnu::constructor(101)]] void keep_openssl_at_exit() noexcept { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr); }

}  // namespace

error take_error(error_kind kind, std::string_view operation) noexcept {
  // The last one counts, since the program may have left earlier ones of its own.
  std::string_view reason = "OpenSSL gave no reason";
  bool is_alert = false;
  while (const unsigned long code = ERR_get_error()) {
    const char* const text = ERR_reason_error_string(code);
    if (text == nullptr || is_redundant(text)) continue;
    reason = text;
    is_alert = ERR_GET_LIB(code) == ERR_LIB_SSL && ERR_GET_REASON(code) >= SSL_AD_REASON_OFFSET &&
               reason.find("alert ") != std::string_view::npos;
  }
  if (!is_alert) return {kind, operation, reason};
  try {
    return {kind, operation,
            "the peer sent the TLS " + std::string(reason.substr(reason.find("alert "))).insert(5, ":")};
  } catch (const std::bad_alloc&) {
    return {kind, operation, reason};
  }
}

void check(bool succeeded) {
  if (!succeeded) take_error(error_kind::internal, "set up TLS").raise();
}

owned_context make_context(const SSL_METHOD* method) {
  owned_context made(checked(SSL_CTX_new(method)));
  SSL_CTX* const context = made.get();
  // The system's configuration may ask for more, but not for less.
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
    check(SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1);
  }
  choose_algorithms(context);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_read_ahead(context, 1);
  // Whatever is given as trusted ends a chain, also if it is no root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  return made;
}

std::string encode_alpn(const std::vector<std::string>& protocols) {
  std::string encoded;
  for (const std::string& name : protocols) {
    if (name.empty() || name.size() > longest_protocol_name) {
      throw exception(error_kind::argument, "TLS options", "an ALPN name must have from 1 to 255 bytes");
    }
    encoded.append(1, static_cast<char>(name.size())).append(name);
  }
  if (encoded.size() > longest_protocol_list) {
    throw exception(error_kind::argument, "TLS options", "the ALPN list is longer than 4 KiB");
  }
  return encoded;
}

std::string_view agreed_protocol(const SSL* ssl) noexcept {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl, &name, &size);
  return {reinterpret_cast<const char*>(name), size};
}

bool is_ip_address(const std::string& text) noexcept {
  in6_addr ignored{};
  return text.find('\0') == std::string::npos &&
         (::inet_pton(AF_INET, text.c_str(), &ignored) == 1 || ::inet_pton(AF_INET6, text.c_str(), &ignored) == 1);
}

bool is_host_name(std::string_view text) noexcept {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '_' ||
           c == '.';
  };
  return !text.empty() && text.size() <= longest_host_name && !text.starts_with('.') && !text.ends_with('.') &&
         text.find("..") == std::string_view::npos && std::all_of(text.begin(), text.end(), allowed);
}

}  // namespace xf::tls::detail
