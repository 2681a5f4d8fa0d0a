#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <string>

#include <xfuture/net/address.hpp>
#include <xfuture/tls/context.hpp>

#include "tls/src/openssl.hpp"

namespace xf::tls::detail {

/// One connection's `SSL`, set up as a server or a client. A derived class holds what OpenSSL's callbacks need.
class endpoint {
 public:
  endpoint(const endpoint&) = delete;
  endpoint& operator=(const endpoint&) = delete;
  virtual ~endpoint() = default;

  static endpoint& of(const SSL* ssl) noexcept { return *static_cast<endpoint*>(SSL_get_app_data(ssl)); }
  /// The callback for `SSL_CTX_set_verify`. It changes no verdict, and only notes the reason for a refusal.
  static int note_verdict(int accepted, X509_STORE_CTX* store) noexcept;

  SSL* ssl() const noexcept { return ssl_.get(); }
  /// Why this side refused the peer's certificate or request, if it did.
  const std::optional<error>& refusal() const noexcept { return refusal_; }
  /// Whether the peer has sent close_notify. OpenSSL's shutdown flags do not tell it from a fatal alert.
  bool got_close_notify() const noexcept { return got_close_notify_; }
  /// Whether the client has asked for a TLS-ALPN-01 challenge. It was not verified, so it must get no stream.
  bool is_acme_challenge() const noexcept { return is_acme_challenge_; }
  /// After a full handshake, the time of day from which its session may not be resumed. Resuming verifies nothing
  /// again, so that is when the first certificate of the peer's verified chain expires, or else after a day.
  std::time_t end_of_new_session() const noexcept;

 protected:
  explicit endpoint(SSL_CTX* context);

  void note_refusal(const error& why) noexcept { refusal_ = why; }
  void note_acme_challenge() noexcept { is_acme_challenge_ = true; }
  virtual void on_handshake_done() noexcept {}
  /// From either side.
  virtual void on_fatal_alert() noexcept {}

 private:
  static void note_event(const SSL* ssl, int event, int detail) noexcept;

  owned_ssl ssl_;
  std::optional<error> refusal_;
  const std::time_t began_ = std::time(nullptr);
  bool got_close_notify_ = false;
  bool is_acme_challenge_ = false;
};

// Any thread. Each throws an `argument` error for a bad name or list.

std::unique_ptr<endpoint> make_server_endpoint(const server_context& context, const std::vector<std::string>& alpn);
std::unique_ptr<endpoint> make_client_endpoint(const std::optional<client_context>& context, std::string server_name,
                                               const net::address& peer, const std::vector<std::string>& alpn);

}  // namespace xf::tls::detail
