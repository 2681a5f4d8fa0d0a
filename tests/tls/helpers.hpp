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
std::string encrypted(const std::string& key);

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

/// Over a pipe on this thread's loop. Both have ended when it returns.
handshakes shake(const server_context& server, const connect_options& client, const accept_options& options = {});
/// Sends a byte each way, which also brings the client its ticket.
void exchange(const stream& client, const stream& server);
session settled(const xfuture<stream>& handshake);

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

/// A client of plain OpenSSL, whose records the test carries by hand.
class manual_client {
 public:
  explicit manual_client(stream carrier, int version = TLS1_3_VERSION);

  SSL* ssl() const noexcept { return ssl_.get(); }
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

}  // namespace xf::tls::test
