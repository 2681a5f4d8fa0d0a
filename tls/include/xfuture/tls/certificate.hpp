#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/core/metrics.hpp>
#include <xfuture/tls/context.hpp>

// For servers whose certificates come and go while they run.
namespace xf::tls {
namespace detail {
class credentials;
}

/// A certificate with its chain and its key. An immutable counted handle for any thread, which is never empty.
class certificate {
 public:
  /// These read and throw as `server_context`'s functions of the same names do.
  static certificate from_files(std::string_view cert, std::string_view key, std::string_view key_password = {});
  static certificate from_pem(std::string_view cert, std::string_view key, std::string_view key_password = {});
  /// The one that answers a TLS-ALPN-01 challenge (RFC 8737). Throws an `argument` error for a malformed name.
  static certificate for_acme_challenge(const std::string& name, std::string_view key_authorization);

  certificate(const certificate&) noexcept = default;
  certificate& operator=(const certificate&) noexcept = default;
  ~certificate() = default;

  /// The host names and IP addresses that it is for, in small letters.
  std::vector<std::string> names() const;
  std::chrono::sys_seconds valid_from() const noexcept;
  std::chrono::sys_seconds valid_until() const noexcept;

 private:
  friend struct xf::detail::access;

  explicit certificate(std::shared_ptr<const detail::credentials> core) noexcept : core_(std::move(core)) {}

  std::shared_ptr<const detail::credentials> core_;
};

/// What a client asks for. The view is valid during the call that gets it.
struct client_hello {
  std::string_view server_name;  ///< in small letters, and empty if the client sent none
  /// Whether it offers the protocol "acme-tls/1" alone. Such a client is not asked for a certificate, gets no ticket,
  /// and is closed after the handshake, whose future fails with `closed`.
  bool is_acme_challenge = false;
};

/// Runs inside handshakes, on their loops and perhaps on several at once, and may not block. What it throws is logged,
/// and fails that handshake.
using certificate_chooser = std::function<std::optional<certificate>(const client_hello&)>;

/// A context that owns `choose`, and asks it for the certificate of each handshake. If that gives none, the client gets
/// one of `options.more_certificates`, which name files, or else is refused with the alert "unrecognized name". Blocks
/// and throws as `from_files` does.
server_context choosing_context(certificate_chooser choose, const server_options& options = {});

/// Those that it has now, apart from what a chooser gives. Any thread.
std::vector<certificate> certificates_of(const server_context& context);

/// The gauge `tls_certificate_expiry_timestamp_seconds`, whose labels are `name` and `source`. Any thread.
gauge expiry_gauge(const metric_registry& metrics);
/// Sets that gauge for each of their names, to the earliest expiry and with the source "static". Any thread.
void report_expiry(const metric_registry& metrics, const std::vector<certificate>& certificates);

}  // namespace xf::tls
