#include "tls/src/server_settings.hpp"

#include <algorithm>
#include <array>

#include <xfuture/core/future.hpp>
#include <xfuture/core/log.hpp>

#include "net/internal/address_text.hpp"
#include "tls/src/algorithms.hpp"
#include "tls/src/x509.hpp"

namespace xf::tls::detail {
namespace {

constexpr std::time_t time_between_expiry_checks = 60;
constexpr std::string_view acme_alpn = "\nacme-tls/1";  // after its length, which is ten

/// Sorted and in lower case. A wildcard is filed under what follows its star.
std::vector<std::string> keys_for_names_of(const credentials& owner) {
  std::vector<std::string> names = lower_case_names_of(owner.certificate());
  for (std::string& name : names) {
    if (name.starts_with("*.")) name.erase(0, 1);
  }
  std::ranges::sort(names);
  return names;
}

class server_endpoint final : public endpoint {
 public:
  server_endpoint(std::shared_ptr<const server_settings> settings, std::string alpn)
      : endpoint(settings->context()), settings_(std::move(settings)), alpn_(std::move(alpn)) {
    SSL_set_accept_state(ssl());
    settings_->watch_expiry();
  }

  static int choose_certificate(SSL* ssl, int* alert, void* /*unused*/) noexcept {
    const char* const name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    const auto& self = static_cast<server_endpoint&>(of(ssl));
    if (const std::optional<int> refusal =
            self.settings_->use_certificates_for(name != nullptr ? name : "", self.is_acme_challenge(), ssl)) {
      *alert = *refusal;
      return SSL_TLSEXT_ERR_ALERT_FATAL;
    }
    return name != nullptr ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
  }

  // An authority has no certificate to show. A ticket would then let it, or anyone, in without one.
  static int look_for_acme_challenge(SSL* ssl, int* /*alert*/, void* /*unused*/) noexcept {
    const unsigned char* list = nullptr;
    std::size_t size = 0;
    if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_application_layer_protocol_negotiation, &list, &size) == 1 &&
        size > 2 && std::string_view(reinterpret_cast<const char*>(list), size).substr(2) == acme_alpn) {
      static_cast<server_endpoint&>(of(ssl)).note_acme_challenge();
      SSL_set_verify(ssl, SSL_VERIFY_NONE, nullptr);
      SSL_set_options(ssl, SSL_OP_NO_TICKET);
      SSL_set_num_tickets(ssl, 0);
    }
    return SSL_CLIENT_HELLO_SUCCESS;
  }

  static int choose_protocol(SSL* ssl, const unsigned char** chosen, unsigned char* chosen_size,
                             const unsigned char* offered, unsigned offered_size, void* /*unused*/) noexcept {
    const auto& self = static_cast<server_endpoint&>(of(ssl));
    std::string_view own = self.alpn_.empty() ? self.settings_->alpn() : self.alpn_;
    if (self.is_acme_challenge()) own = acme_alpn;
    if (own.empty()) return SSL_TLSEXT_ERR_NOACK;
    const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                              reinterpret_cast<const unsigned char*>(own.data()),
                                              static_cast<unsigned>(own.size()), offered, offered_size);
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
  }

 private:
  std::shared_ptr<const server_settings> settings_;
  std::string alpn_;
};

}  // namespace

server_settings::server_settings(certificate_source::form kind, const identity& first, const server_options& options,
                                 certificate_chooser choose)
    : alpn_(encode_alpn(options.alpn)), choose_(std::move(choose)) {
  choose_server_ciphers(context());
  SSL_CTX_set_options(context(), SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_tlsext_servername_callback(context(), server_endpoint::choose_certificate);
  SSL_CTX_set_alpn_select_cb(context(), server_endpoint::choose_protocol, nullptr);

  if (choose_) {
    SSL_CTX_set_client_hello_cb(context(), server_endpoint::look_for_acme_challenge, nullptr);
  } else {
    add(kind, first, options.key_password);
  }
  const owned_context trial = options.more_certificates.empty() ? nullptr : make_context(TLS_server_method());
  for (const identity& each : options.more_certificates) {
    add(kind, each, options.key_password);
    credentials_.back().use_in(trial.get());
  }
  for (const std::size_t index : default_choice_) credentials_[index].use_in(context());
  ask_for_client_certificates(options);
}

void server_settings::add(certificate_source::form kind, const identity& source, const std::string& common_password) {
  const std::string& password = source.key_password.empty() ? common_password : source.key_password;
  credentials_.emplace_back(certificate_source{kind, source.cert, password},
                            certificate_source{kind, source.key, password});
  const std::vector<std::string> names = keys_for_names_of(credentials_.back());
  for (const std::string& name : names) add_last_to(choices_by_name_[name]);
  // A client that names no known host gets the first certificate, or one that can stand in for it.
  if (std::ranges::includes(names, keys_for_names_of(credentials_.front()))) add_last_to(default_choice_);
}

void server_settings::add_last_to(choice& chosen) const {
  const auto same_type = [&](std::size_t index) {
    return credentials_[index].key_type() == credentials_.back().key_type();
  };
  if (std::ranges::none_of(chosen, same_type)) chosen.push_back(credentials_.size() - 1);
}

void server_settings::ask_for_client_certificates(const server_options& options) {
  const std::vector<owned_certificate> issuers = trust(context(), options.client_ca_file, options.client_ca_pem);
  if (issuers.empty()) return;
  for (const owned_certificate& each : issuers) check(SSL_CTX_add_client_CA(context(), each.get()) == 1);
  SSL_CTX_set_verify(context(),
                     SSL_VERIFY_PEER | (options.require_client_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                     endpoint::note_verdict);
}

const server_settings::choice& server_settings::choice_for(std::string_view name) const noexcept {
  if (name.empty()) return default_choice_;
  auto found = choices_by_name_.find(name);
  if (found == choices_by_name_.end())
    found = choices_by_name_.find(name.substr(std::min(name.find('.'), name.size())));
  return found == choices_by_name_.end() ? default_choice_ : found->second;
}

std::optional<int> server_settings::use_certificates_for(std::string_view server_name, bool is_acme_challenge,
                                                         SSL* ssl) const noexcept {
  std::array<char, TLSEXT_MAXLEN_host_name> lowered;
  server_name = server_name.substr(0, lowered.size());
  std::transform(server_name.begin(), server_name.end(), lowered.begin(), net::detail::lower_case);
  const std::string_view name(lowered.data(), server_name.size());
  const auto alert_unless = [](bool is_set) { return is_set ? std::nullopt : std::optional(SSL_AD_INTERNAL_ERROR); };

  try {
    if (const std::optional<certificate> given = choose_ ? choose_({name, is_acme_challenge}) : std::nullopt) {
      SSL_certs_clear(ssl);
      return alert_unless(xf::detail::access::core_of(*given)->use_in(ssl));
    }
  } catch (...) {
    log_error("no certificate was chosen", {{"error", xf::detail::current_error()}});
    return SSL_AD_INTERNAL_ERROR;
  }
  if (is_acme_challenge || credentials_.empty()) return SSL_AD_UNRECOGNIZED_NAME;

  const choice& chosen = choice_for(name);
  if (chosen == default_choice_) return std::nullopt;
  SSL_certs_clear(ssl);
  return alert_unless(std::ranges::all_of(chosen, [&](std::size_t index) { return credentials_[index].use_in(ssl); }));
}

void server_settings::watch_expiry() const {
  const std::time_t now = std::time(nullptr);
  std::time_t since = watched_until_;
  if (now < since + time_between_expiry_checks || !watched_until_.compare_exchange_strong(since, now)) return;
  for (const credentials& each : credentials_) each.warn_of_expiry(since, now);
}

std::unique_ptr<endpoint> make_endpoint_with(std::shared_ptr<const server_settings> settings, std::string alpn) {
  return std::make_unique<server_endpoint>(std::move(settings), std::move(alpn));
}

}  // namespace xf::tls::detail
