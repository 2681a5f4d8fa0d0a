#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <string_view>

#include <xfuture/tls.hpp>

#include "tests/net/helpers.hpp"

namespace xf::tls::test {

using namespace xf::net::test;
using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;
using net::stream;

struct issue_options {
  std::string names = {};            ///< as in "DNS:a.test,IP:127.0.0.1"
  const identity* issuer = nullptr;  ///< without one, it signs itself
  bool is_authority = false;
  long first_day = -1;  ///< from today
  long last_day = 1;
  unsigned rsa_bits = 0;  ///< P-256 if zero
};

/// A new key and its certificate, as PEM text.
identity issue(const std::string& common_name, const issue_options& options = {});
/// With the password "secret".
std::string encrypted(const std::string& key);

using owned_certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using owned_key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
/// The first one in PEM text.
owned_certificate certificate_of(const std::string& text);
owned_key key_of(const std::string& text);
/// What `write` puts into a BIO.
std::string written(const std::function<int(BIO*)>& write);

/// An authority that lasts for the whole run, and a certificate from it for localhost and 127.0.0.1.
const identity& authority();
const identity& local_identity();
server_context server_of(const identity& own = local_identity(), const server_options& options = {});
/// Trusts `authority()`.
client_context trusting_client();

struct handshakes {
  xfuture<stream> client;
  xfuture<stream> server;
};

connect_options asking_for(const std::string& name, const client_context& context = trusting_client());
/// From `authority()`.
identity issued_for(const std::string& common_name, const std::string& names);

/// Over a pipe on this thread's loop. Both have ended when it returns.
handshakes shake(const server_context& server, const connect_options& client, const accept_options& options = {});
/// Sends a byte each way, which also brings the client its ticket.
void exchange(const stream& client, const stream& server);
session settled(const xfuture<stream>& handshake);
/// Connects, and leaves the client with a ticket.
bool is_resumed(const server_context& server, const connect_options& client);

/// The message of the `xf::exception` that `call` throws, or "none".
std::string thrown_message(const std::function<void()>& call);

/// A directory that is removed with this object.
class scratch_directory {
 public:
  scratch_directory();
  scratch_directory(const scratch_directory&) = delete;
  scratch_directory& operator=(const scratch_directory&) = delete;
  ~scratch_directory();

  std::string path(const std::string& name) const { return root_ + '/' + name; }
  /// Returns the path.
  std::string write(const std::string& name, std::string_view content) const;

 private:
  std::string root_;
};

/// A client or server of plain OpenSSL, whose records the test carries by hand.
class manual_peer {
 public:
  manual_peer(stream carrier, SSL_CTX* context);

  SSL* ssl() const noexcept { return ssl_.get(); }
  /// Has it show this certificate with its chain.
  void show(const identity& own) const;
  /// Returns whether the handshake succeeded.
  bool shake_hands();
  /// Takes what OpenSSL has written, which is then not sent.
  std::string take_records() const;
  std::string encrypt(std::string_view data) const;
  /// Waits for `count` bytes, and gives fewer if TLS or the stream ends.
  std::string read(std::size_t count) const;

  stream wire;

 private:
  bool carry() const;

  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
};

class manual_client : public manual_peer {
 public:
  explicit manual_client(stream carrier, int version = TLS1_3_VERSION);
};

}  // namespace xf::tls::test
