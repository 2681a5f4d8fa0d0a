#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>

#include <xfuture/tls/certificate.hpp>

#include "tls/src/credentials.hpp"
#include "tls/src/endpoint.hpp"
#include "tls/src/tickets.hpp"

namespace xf::tls::detail {

/// All that one reading of the files gave, kept by the connections that began with it. Any thread.
class server_settings {
 public:
  /// With a chooser, there is no `first`.
  server_settings(certificate_source::form kind, const identity& first, const server_options& options,
                  certificate_chooser choose);

  SSL_CTX* context() const noexcept { return context_.get(); }
  const std::string& alpn() const noexcept { return alpn_; }
  const std::vector<credentials>& all() const noexcept { return credentials_; }
  /// Gives the alert to refuse the client with, if any.
  std::optional<int> use_certificates_for(std::string_view server_name, bool is_acme_challenge,
                                          SSL* ssl) const noexcept;
  /// Warns of the certificates that have expired since the last call.
  void watch_expiry() const;

 private:
  /// The certificates for one name, by their index, and one at most for each type of key. The client's hello picks one.
  using choice = std::vector<std::size_t>;

  void add(certificate_source::form kind, const identity& source, const std::string& common_password);
  void add_last_to(choice& chosen) const;
  const choice& choice_for(std::string_view name) const noexcept;
  void ask_for_client_certificates(const server_options& options);

  owned_context context_ = make_context(TLS_server_method());
  session_tickets tickets_{context_.get()};
  std::string alpn_;
  certificate_chooser choose_;
  std::vector<credentials> credentials_;
  std::map<std::string, choice, std::less<>> choices_by_name_;
  choice default_choice_;  // the context's own
  mutable std::atomic<std::time_t> watched_until_{std::time(nullptr)};
};

/// `alpn` is encoded, and replaces the list of `settings` unless it is empty.
std::unique_ptr<endpoint> make_endpoint_with(std::shared_ptr<const server_settings> settings, std::string alpn);

}  // namespace xf::tls::detail
