#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include <xfuture/core/future.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/tls/certificate.hpp>

#include "tls/src/algorithms.hpp"
#include "tls/src/certificates.hpp"
#include "tls/src/endpoint.hpp"
#include "tls/src/self_signed.hpp"
#include "tls/src/tickets.hpp"

namespace xf::tls {
namespace detail {
namespace {

constexpr std::time_t time_between_expiry_checks = 60;
constexpr std::string_view acme_alpn = "\nacme-tls/1";  // after its length, which is ten

/// Sorted and in lower case. A wildcard is filed under what follows its star.
std::vector<std::string> keys_for_names_of(const credentials& owner) {
  std::vector<std::string> names = names_of(owner.certificate());
  for (std::string& name : names) {
    std::ranges::transform(name, name.begin(), lower_case);
    if (name.starts_with("*.")) name.erase(0, 1);
  }
  std::ranges::sort(names);
  return names;
}

/// The certificates for one name, by their index, and one at most for each type of key. The client's hello picks one.
using choice = std::vector<std::size_t>;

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

const choice& server_settings::choice_for(std::string_view name) const noexcept {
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
  std::transform(server_name.begin(), server_name.end(), lowered.begin(), lower_case);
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

}  // namespace

class server_core {
 public:
  server_core(certificate_source::form kind, identity first, server_options options, certificate_chooser choose = {})
      : kind_(kind), first_(std::move(first)), options_(std::move(options)), choose_(std::move(choose)) {
    load();
  }

  void load() {
    const std::lock_guard one_at_a_time(loading_);
    auto loaded = std::make_shared<const server_settings>(kind_, first_, options_, choose_);
    const std::lock_guard guard(mutex_);
    settings_.swap(loaded);
  }

  void copy_from(server_core& other) {
    if (&other == this) return;
    const std::scoped_lock both(loading_, other.loading_);
    auto source = std::tuple(other.kind_, other.first_, other.options_, other.choose_);
    std::tie(kind_, first_, options_, choose_) = std::move(source);
    std::shared_ptr<const server_settings> loaded = other.settings();
    const std::lock_guard guard(mutex_);
    settings_.swap(loaded);
  }

  std::shared_ptr<const server_settings> settings() const {
    const std::lock_guard guard(mutex_);
    return settings_;
  }

  xf::detail::use_count handles;

 private:
  std::mutex loading_;
  certificate_source::form kind_;
  identity first_;
  server_options options_;
  certificate_chooser choose_;
  mutable std::mutex mutex_;
  std::shared_ptr<const server_settings> settings_;
};

void retain(server_core& core) noexcept { core.handles.add(); }

void release(server_core& core) noexcept {
  if (core.handles.drop()) delete &core;
}

std::unique_ptr<endpoint> make_server_endpoint(const server_context& context, const std::vector<std::string>& alpn) {
  return std::make_unique<server_endpoint>(xf::detail::access::core_of(context)->settings(), encode_alpn(alpn));
}

}  // namespace detail

using form = detail::certificate_source::form;

server_context server_context::from_files(std::string_view cert, std::string_view key, const server_options& options) {
  return server_context(new detail::server_core(form::file, {std::string(cert), std::string(key)}, options));
}

server_context server_context::from_pem(std::string_view cert, std::string_view key, const server_options& options) {
  return server_context(new detail::server_core(form::text, {std::string(cert), std::string(key)}, options));
}

server_context server_context::self_signed(const std::vector<std::string>& names, const server_options& options) {
  const std::vector<std::string> this_machine = {"localhost", "127.0.0.1", "::1"};
  const identity made = detail::make_self_signed(names.empty() ? this_machine : names);
  return from_pem(made.cert, made.key, options);
}

std::string server_context::certificate_pem() const {
  const auto settings = core_->settings();
  return settings->all().empty() ? std::string() : settings->all().front().pem();
}

void server_context::reload() const { core_->load(); }

void server_context::replace_with(const server_context& other) const { core_->copy_from(*other.core_); }

server_context choosing_context(certificate_chooser choose, const server_options& options) {
  if (!choose) throw exception(error_kind::argument, "choosing_context", "the callable is empty");
  return xf::detail::access::make<server_context>(new detail::server_core(form::file, {}, options, std::move(choose)));
}

std::vector<certificate> certificates_of(const server_context& context) {
  const auto settings = xf::detail::access::core_of(context)->settings();
  std::vector<certificate> all;
  all.reserve(settings->all().size());
  for (const detail::credentials& each : settings->all()) {
    all.push_back(xf::detail::access::make<certificate>(std::shared_ptr<const detail::credentials>(settings, &each)));
  }
  return all;
}

}  // namespace xf::tls
