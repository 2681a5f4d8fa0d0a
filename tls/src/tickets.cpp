#include "tls/src/tickets.hpp"

#include <openssl/core_names.h>
#include <openssl/rand.h>

#include <algorithm>
#include <cstring>

#include "tls/src/endpoint.hpp"
#include "tls/src/x509.hpp"

namespace xf::tls::detail {
namespace {

// A key seals for this long, and then opens for as long again, so it outlasts its last ticket.
constexpr std::time_t ticket_lifetime = 2L * 60 * 60;
constexpr std::size_t secret_size = 32;

// A resumed session keeps the end that its full handshake gave it, and hands that on to its new ticket.
int note_end_of_session(SSL* ssl, void* /*unused*/) noexcept {
  if (SSL_session_reused(ssl) == 1) return 1;
  const std::time_t end = std::min(endpoint::of(ssl).end_of_new_session(), expiry_of(SSL_get_certificate(ssl)));
  return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), &end, sizeof(end));
}

SSL_TICKET_RETURN on_ticket_decrypted(SSL* ssl, SSL_SESSION* session, const unsigned char* /*name*/,
                                      std::size_t /*size*/, SSL_TICKET_STATUS status, void* /*unused*/) noexcept {
  std::time_t end = 0;
  if (status == SSL_TICKET_SUCCESS) {
    void* noted = nullptr;
    std::size_t size = 0;
    SSL_SESSION_get0_ticket_appdata(session, &noted, &size);
    if (size == sizeof(end)) std::memcpy(&end, noted, size);
  }
  if (std::time(nullptr) >= end) return SSL_TICKET_RETURN_IGNORE_RENEW;
  // A ticket of TLS 1.3 is for one use.
  return SSL_version(ssl) >= TLS1_3_VERSION ? SSL_TICKET_RETURN_USE_RENEW : SSL_TICKET_RETURN_USE;
}

}  // namespace

session_tickets::session_tickets(SSL_CTX* context) {
  constexpr std::array<unsigned char, 2> session_scope = {'x', 'f'};
  check(SSL_CTX_set_session_id_context(context, session_scope.data(), session_scope.size()) == 1);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_timeout(context, ticket_lifetime);
  check(SSL_CTX_set_num_tickets(context, 1) == 1);
  check(SSL_CTX_set_app_data(context, this) == 1);
  check(SSL_CTX_set_tlsext_ticket_key_evp_cb(context, set_up_cipher) == 1);
  check(SSL_CTX_set_session_ticket_cb(context, note_end_of_session, on_ticket_decrypted, nullptr) == 1);
}

std::optional<session_tickets::ticket_key> session_tickets::key_named(const unsigned char* name) noexcept {
  const std::lock_guard guard(mutex_);
  const std::time_t now = std::time(nullptr);
  if (!current_.is_younger_than(ticket_lifetime, now)) {
    ticket_key fresh;
    fresh.born = now;
    if (RAND_bytes(fresh.name.data(), sizeof(fresh.name)) != 1) return std::nullopt;
    if (RAND_priv_bytes(fresh.secrets.data(), sizeof(fresh.secrets)) != 1) return std::nullopt;
    previous_ = current_;
    current_ = fresh;
  }
  const bool has_previous = previous_.is_younger_than(2 * ticket_lifetime, now);
  if (!has_previous) previous_ = {};

  const auto is_named = [&](const ticket_key& key) { return std::equal(key.name.begin(), key.name.end(), name); };
  if (name == nullptr || is_named(current_)) return current_;
  if (has_previous && is_named(previous_)) return previous_;
  return std::nullopt;
}

int session_tickets::set_up_cipher(SSL* ssl, unsigned char* name, unsigned char* iv, EVP_CIPHER_CTX* cipher,
                                   EVP_MAC_CTX* mac, int sealing) noexcept {
  auto& self = *static_cast<session_tickets*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)));
  const std::optional<ticket_key> key = self.key_named(sealing != 0 ? nullptr : name);
  if (!key) return sealing != 0 ? -1 : 0;
  if (sealing != 0) {
    std::ranges::copy(key->name, name);
    if (RAND_bytes(iv, EVP_CIPHER_get_iv_length(EVP_aes_256_cbc())) != 1) return -1;
  }
  std::array digest = std::to_array("SHA256");
  const std::array settings = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
                               OSSL_PARAM_construct_end()};
  const bool ready = EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), nullptr, key->secrets.data(), iv, sealing) == 1 &&
                     EVP_MAC_init(mac, key->secrets.data() + secret_size, secret_size, settings.data()) == 1;
  return ready ? 1 : -1;
}

}  // namespace xf::tls::detail
