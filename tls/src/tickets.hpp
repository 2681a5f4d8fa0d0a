#pragma once

#include <array>
#include <ctime>
#include <mutex>
#include <optional>

#include "tls/src/openssl.hpp"

namespace xf::tls::detail {

/// Seals a server's sessions into tickets that the clients keep, so the workers share no cache, and nothing grows.
/// It changes its key by itself, and refuses the ticket of a session that has ended. Any thread.
class session_tickets {
 public:
  /// It must outlive the handshakes of `context`.
  explicit session_tickets(SSL_CTX* context);
  session_tickets(const session_tickets&) = delete;
  session_tickets& operator=(const session_tickets&) = delete;
  ~session_tickets() = default;

 private:
  struct ticket_key {
    ticket_key() = default;
    ticket_key(const ticket_key&) = default;
    ticket_key& operator=(const ticket_key&) = default;
    ~ticket_key() { OPENSSL_cleanse(secrets.data(), secrets.size()); }

    /// Also false if the clock was set back.
    bool is_younger_than(std::time_t age, std::time_t now) const noexcept {
      return born != 0 && now >= born && now < born + age;
    }

    std::array<unsigned char, 16> name{};
    std::array<unsigned char, 64> secrets{};  // for AES-256, and then for HMAC
    std::time_t born = 0;                     // zero if there is no key
  };

  static int set_up_cipher(SSL* ssl, unsigned char* name, unsigned char* iv, EVP_CIPHER_CTX* cipher, EVP_MAC_CTX* mac,
                           int sealing) noexcept;
  /// The key with this name, or for null the one to seal with. Nothing if there is none.
  std::optional<ticket_key> key_named(const unsigned char* name) noexcept;

  std::mutex mutex_;
  ticket_key current_;
  ticket_key previous_;
};

}  // namespace xf::tls::detail
