#pragma once

#include <openssl/ssl.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace load {

using tls_context = std::shared_ptr<SSL_CTX>;
using tls_ticket = std::shared_ptr<SSL_SESSION>;

/// Null unless `wanted`. It has one protocol and one cipher, so that every server does the same work.
tls_context make_tls_context(bool wanted);

/// A client socket on 127.0.0.1. TLS works on memory buffers, so that the generator's ring only ever moves bytes.
/// Failures are thrown.
class connection {
 public:
  /// Connects, and shakes hands unless `tls` is null.
  connection(std::uint16_t port, SSL_CTX* tls, SSL_SESSION* ticket = nullptr);

  /// For the next connection to resume with.
  tls_ticket ticket() const { return {SSL_SESSION_dup(SSL_get_session(session_.get())), SSL_SESSION_free}; }
  bool resumed() const noexcept { return SSL_session_reused(session_.get()) != 0; }

  int descriptor() const noexcept { return socket_.descriptor; }

  /// The bytes that carry `plain` on the wire. Valid until the next call.
  std::string_view seal(std::string_view plain);
  /// Adds what `wire` carries to `received()`.
  void unseal(std::string_view wire);
  std::string& received() noexcept { return received_; }

  /// Sends `request`, and blocks until the answer ends with `ending`.
  std::string exchange(std::string_view request, std::string_view ending);
  void send_now(std::string_view plain);
  /// Blocks until some bytes have come.
  void receive_now();

 private:
  struct owned_socket {
    owned_socket();
    owned_socket(const owned_socket&) = delete;
    owned_socket& operator=(const owned_socket&) = delete;
    ~owned_socket();
    int descriptor;
  };

  void shake_hands(SSL_CTX* tls, SSL_SESSION* ticket);

  owned_socket socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> session_{nullptr, SSL_free};
  std::string sealed_;
  std::string received_;
};

}  // namespace load
