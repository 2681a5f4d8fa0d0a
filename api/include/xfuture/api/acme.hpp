#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/core/metrics.hpp>
#include <xfuture/http/background.hpp>
#include <xfuture/http/middleware.hpp>
#include <xfuture/tls/certificate.hpp>

namespace xf::api {
namespace detail {
struct acme_state;
}

/// How the authority checks that a name is yours.
enum class acme_challenge : std::uint8_t {
  tls_alpn_01,  ///< by a handshake with `acme::context()` on port 443
  http_01,      ///< by a request to `acme::challenges()` on port 80
};

struct acme_options {
  std::vector<std::string> names = {};  ///< each gets a certificate of its own; no wildcards and no addresses
  std::string email = {};               ///< where the authority can reach you
  bool agree_to_terms = false;          ///< the authority's terms of service; it must be true
  std::string storage = {};             ///< the folder for the keys and certificates, which is made when it is needed
  std::string directory = "https://acme-v02.api.letsencrypt.org/directory";  ///< the authority's URL
  std::optional<xf::tls::client_context> tls = {};  ///< for the authority; without one, the system's are trusted
  /// Tried in this order, but the one that last worked for a name comes first.
  std::vector<acme_challenge> challenges = {acme_challenge::tls_alpn_01, acme_challenge::http_01};
  /// The pause after a name's first failure. It doubles with each further one, up to six hours or a thirtieth of the
  /// certificate's life, and each is up to a quarter shorter, at random. The authority's `Retry-After` can make it
  /// longer, up to a day.
  clock::duration failure_pause = std::chrono::minutes(1);
  std::optional<metric_registry> metrics = {};  ///< where it shows its figures, from when it runs
};

/// Gets certificates from an authority by ACME (RFC 8555), stores them, and renews each when a third of its life is
/// left. A copyable handle for any thread. What it hands out keeps its state alive.
class acme {
 public:
  /// Blocks while it reads the stored certificates. It creates nothing and contacts nobody. Throws an `argument` error
  /// for a bad option, and the system's error if a certificate is missing and could not be stored.
  explicit acme(const acme_options& options);
  /// The same, for new options of a server that runs. If the authority and the storage are those of `earlier`, the
  /// names that both have share their certificates and their record of failures. An order that was under way starts
  /// again, which may cost one failed challenge. A pause is cut to `failure_pause`, unless the authority asked for it.
  acme(const acme_options& options, const acme& earlier);

  // Never moved from, so that no handle is ever empty.
  acme(const acme&) noexcept = default;
  acme& operator=(const acme&) noexcept = default;
  ~acme() = default;

  /// Serves the latest certificates, and answers TLS-ALPN-01 even if `options` asks clients for a certificate.
  /// The rest is as with `tls::choosing_context`.
  xf::tls::server_context context(const xf::tls::server_options& options = {}) const;
  /// Answers HTTP-01, and passes every other request on, so an upstream can get certificates of its own.
  /// Add it ahead of redirects and guards.
  http::middleware challenges() const;

  /// Orders and renews on this thread's loop, and logs what goes wrong. At its start it also replaces each certificate
  /// whose file has been removed. It ends only when it is cancelled, after it has stored what it was given.
  /// Fails with `state` if the thread has no loop. Without an HTTP server, give `context()` to `tls::listen`.
  ///
  /// If a challenge fails, the next is tried at once. A certificate that cannot be stored is served from memory, and
  /// storing is tried again after the same pauses as an order.
  xfuture<void> run() const;
  /// `run()`, for `http::server_options::background`.
  http::background_work work() const;

 private:
  std::shared_ptr<detail::acme_state> state_;
};

/// Why no authority can be asked to certify `name`, such as that it is an address. Nothing if one can. Any thread.
std::optional<std::string> acme_name_fault(std::string_view name);

}  // namespace xf::api
