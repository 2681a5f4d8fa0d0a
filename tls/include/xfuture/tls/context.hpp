#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/core/detail/counted.hpp>

namespace xf::detail {
struct access;
}

// The system's configuration of OpenSSL applies to every context: its `Ciphersuites` replace the ciphers of TLS 1.3,
// and its `CipherString` and `Groups` narrow the rest. TLS keeps working while the program exits, because the library
// switches off OpenSSL's clean-up at exit before `main`.
namespace xf::tls {
namespace detail {
class server_core;
class client_core;
void retain(server_core& core) noexcept;
void release(server_core& core) noexcept;
void retain(client_core& core) noexcept;
void release(client_core& core) noexcept;
}  // namespace detail

/// A certificate with its chain, and its key. Paths for `server_context::from_files`, and their content elsewhere.
struct identity {
  std::string cert;
  std::string key;
  std::string key_password = {};  ///< for an encrypted key; if empty, `server_options::key_password`
};

/// A client that offers only protocols outside `alpn` is refused, and one that offers none gets none.
///
/// The name that a client sends picks its certificate: an exact match, then a wildcard, and otherwise the first. A name
/// may have both an RSA and an ECDSA certificate, and the client gets a kind that it takes.
struct server_options {
  std::vector<std::string> alpn = {};            ///< the protocols on offer, the most wanted first
  std::vector<identity> more_certificates = {};  ///< each serves the clients that ask for one of its names
  std::string client_ca_file = {};               ///< with either of these, clients are asked for a certificate,
  std::string client_ca_pem = {};                ///< which one of those authorities must have issued
  bool require_client_certificate = true;        ///< if false, a client may show none; a bad one is still refused
  std::string key_password = {};                 ///< for encrypted keys and PKCS #12 files; kept for `reload()`
};

/// A server's certificates and settings. A counted handle for any thread, which is never empty.
/// A client can resume its session on every loop that uses the same context, for a day at most, and never past
/// the expiry of either side's certificates. It does so by a ticket, which lasts two hours. The key that seals new
/// tickets changes as often.
///
/// The functions that make one block while they read, and throw an error that names the file and the cause.
/// A missing file is `not_found`, and wrong content is `argument`. A certificate that has expired, at the start or
/// later, is still served, and a warning goes to the log.
///
/// Servers and clients read certificates, keys and authorities alike. PEM may have any line endings, indentation or
/// byte-order marks, and may be in UTF-16. A block that is commented out with `#` is skipped. DER may hold several
/// certificates. A chain is sent in the right order, and a damaged certificate in it is an error that gives its number.
/// An encrypted key needs `key_password`, and there is never a prompt.
class server_context {
 public:
  /// `cert` and `key` name PEM, DER or PKCS #12 files, perhaps the same one. The chain may be in any order.
  static server_context from_files(std::string_view cert, std::string_view key, const server_options& options = {});
  static server_context from_pem(std::string_view cert, std::string_view key, const server_options& options = {});
  /// With a new ECDSA P-256 key, and a certificate that lasts a year.
  /// `names` are host names and IP addresses. With none, it is for localhost, 127.0.0.1 and ::1.
  static server_context self_signed(const std::vector<std::string>& names = {}, const server_options& options = {});

  server_context(const server_context&) noexcept = default;
  server_context& operator=(const server_context&) noexcept = default;
  ~server_context() = default;

  /// The first certificate and its chain, which a client can take as `client_options::ca_pem`.
  std::string certificate_pem() const;

  /// Reads the files again, for the handshakes that start afterwards. Connections go on, but earlier sessions can no
  /// longer be resumed. It blocks while it reads. If anything is wrong it throws, and changes nothing.
  void reload() const;

 private:
  friend struct xf::detail::access;

  explicit server_context(detail::server_core* born) noexcept : core_(decltype(core_)::adopt(born)) {}

  xf::detail::counted<detail::server_core> core_;
};

enum class protocol_version : std::uint8_t { tls1_2, tls1_3 };

/// Each `_file` is the path of a PEM, DER or PKCS #12 file, and each `_pem` is the content of one.
///
/// The trusted certificates need not be roots. The client's own certificate is also shown to a server that asks after a
/// TLS 1.3 handshake, except in HTTP/2, which forbids that. A kept session is for one name, address and port, and is
/// not offered again if resuming it fails. It ends after a day, or when a certificate of its handshake expires.
struct client_options {
  std::string ca_file = {};  ///< with either of these, only those certificates are trusted, and not the system's
  std::string ca_pem = {};
  std::string cert_file = {};  ///< the certificate and chain to show to a server that asks for one
  std::string cert_pem = {};
  std::string key_file = {};  ///< its key; with neither of these, the key is looked for beside the certificate
  std::string key_pem = {};
  bool verify = true;  ///< if false, any server is accepted, so anyone on the path can read and change the traffic
  bool resume = true;  ///< keeps the latest 256 sessions, to make later handshakes short
  std::string key_password = {};                            ///< for an encrypted key or a PKCS #12 file
  protocol_version min_version = protocol_version::tls1_2;  ///< the system's configuration may ask for more
  protocol_version max_version = protocol_version::tls1_3;
};

/// Whom a client trusts, what it shows, and the sessions that it can resume.
/// A counted handle for any thread, which is never empty.
class client_context {
 public:
  /// Trusts the system's authorities, which the first handshake reads, blocking its thread meanwhile. The variables
  /// SSL_CERT_FILE and SSL_CERT_DIR name others.
  client_context() : client_context(client_options()) {}
  /// Blocks while it reads, and throws an error that names the file and the cause.
  explicit client_context(const client_options& options);

  client_context(const client_context&) noexcept = default;
  client_context& operator=(const client_context&) noexcept = default;
  ~client_context() = default;

  friend bool operator==(const client_context&, const client_context&) = default;

 private:
  friend struct xf::detail::access;

  xf::detail::counted<detail::client_core> core_;
};

}  // namespace xf::tls
