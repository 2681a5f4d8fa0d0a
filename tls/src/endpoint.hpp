#pragma once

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
  /// Why the peer's certificate was refused, if it was.
  const std::optional<error>& refusal() const noexcept { return refusal_; }
  /// Whether the peer has sent close_notify. OpenSSL's shutdown flags do not tell it from a fatal alert.
  bool heard_goodbye() const noexcept { return heard_goodbye_; }

 protected:
  explicit endpoint(SSL_CTX* context);

 private:
  static void note_event(const SSL* ssl, int event, int detail) noexcept;

  owned_ssl ssl_;
  std::optional<error> refusal_;
  bool heard_goodbye_ = false;
};

// Any thread. Each throws an `argument` error for a bad name or list.

std::unique_ptr<endpoint> make_server_endpoint(const server_context& context, const std::vector<std::string>& alpn);
std::unique_ptr<endpoint> make_client_endpoint(const std::optional<client_context>& context, std::string server_name,
                                               const net::address& peer, const std::vector<std::string>& alpn);

}  // namespace xf::tls::detail
