#pragma once

#include <openssl/ssl.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace load {

/// A client socket on 127.0.0.1. TLS works on memory buffers, so that the generator's ring only ever moves bytes.
/// Failures are thrown.
class connection {
 public:
  /// Connects, and shakes hands unless `tls` is null.
  connection(std::uint16_t port, SSL_CTX* tls);

  int descriptor() const noexcept { return socket_.descriptor; }

  /// The bytes that carry `plain` on the wire. Valid until the next call.
  std::string_view seal(std::string_view plain);
  /// Adds what `wire` carries to `received()`.
  void unseal(std::string_view wire);
  std::string& received() noexcept { return received_; }

  /// Sends `request`, and blocks until the answer ends with `ending`.
  std::string exchange(std::string_view request, std::string_view ending);

 private:
  struct owned_socket {
    owned_socket();
    owned_socket(const owned_socket&) = delete;
    owned_socket& operator=(const owned_socket&) = delete;
    ~owned_socket();
    int descriptor;
  };

  void shake_hands(SSL_CTX* tls);
  void send_now(std::string_view plain);
  void receive_now();

  owned_socket socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> session_{nullptr, SSL_free};
  std::string sealed_;
  std::string received_;
};

}  // namespace load
