#pragma once

#include "tls/src/openssl.hpp"

// A new context has what the system's configuration of OpenSSL allows. These choose within that, and never add to it.
namespace xf::tls::detail {

/// The groups, and the ciphers of TLS 1.3.
void choose_algorithms(SSL_CTX* context);
/// The ciphers of TLS 1.2. If the system allows none that is good enough, that version is switched off.
void choose_server_ciphers(SSL_CTX* context);

}  // namespace xf::tls::detail
