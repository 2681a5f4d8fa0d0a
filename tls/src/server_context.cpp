#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include <xfuture/core/future.hpp>

#include "tls/src/algorithms.hpp"
#include "tls/src/certificates.hpp"
#include "tls/src/endpoint.hpp"
#include "tls/src/self_signed.hpp"
#include "tls/src/tickets.hpp"

namespace xf::tls {
namespace detail {
namespace {

constexpr std::time_t time_between_expiry_checks = 60;

char lower_case(char c) noexcept { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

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
  server_settings(certificate_source::form kind, const identity& first, const server_options& options);

  SSL_CTX* context() const noexcept { return context_.get(); }
  const std::string& alpn() const noexcept { return alpn_; }
  const credentials& first() const noexcept { return credentials_.front(); }
  bool use_certificates_for(std::string_view server_name, SSL* ssl) const noexcept;
  /// Warns of the certificates that have expired since the last call.
  void watch_expiry() const;

 private:
  void add(certificate_source::form kind, const identity& source, const std::string& common_password);
  void add_last_to(choice& chosen) const;
  const choice& choice_for(std::string_view server_name) const noexcept;
  void ask_for_client_certificates(const server_options& options);

  owned_context context_ = make_context(TLS_server_method());
  session_tickets tickets_{context_.get()};
  std::string alpn_;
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
    if (name == nullptr) return SSL_TLSEXT_ERR_NOACK;
    const server_settings& settings = *static_cast<server_endpoint&>(of(ssl)).settings_;
    if (settings.use_certificates_for(name, ssl)) return SSL_TLSEXT_ERR_OK;
    *alert = SSL_AD_INTERNAL_ERROR;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
  }

  static int choose_protocol(SSL* ssl, const unsigned char** chosen, unsigned char* chosen_size,
                             const unsigned char* offered, unsigned offered_size, void* /*unused*/) noexcept {
    const auto& self = static_cast<server_endpoint&>(of(ssl));
    const std::string& own = self.alpn_.empty() ? self.settings_->alpn() : self.alpn_;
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

server_settings::server_settings(certificate_source::form kind, const identity& first, const server_options& options)
    : alpn_(encode_alpn(options.alpn)) {
  choose_server_ciphers(context());
  SSL_CTX_set_options(context(), SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_tlsext_servername_callback(context(), server_endpoint::choose_certificate);
  SSL_CTX_set_alpn_select_cb(context(), server_endpoint::choose_protocol, nullptr);

  add(kind, first, options.key_password);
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
  if (std::ranges::includes(names, keys_for_names_of(first()))) add_last_to(default_choice_);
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

const choice& server_settings::choice_for(std::string_view server_name) const noexcept {
  std::array<char, TLSEXT_MAXLEN_host_name> lowered;
  server_name = server_name.substr(0, lowered.size());
  std::transform(server_name.begin(), server_name.end(), lowered.begin(), lower_case);
  const std::string_view name(lowered.data(), server_name.size());
  auto found = choices_by_name_.find(name);
  if (found == choices_by_name_.end())
    found = choices_by_name_.find(name.substr(std::min(name.find('.'), name.size())));
  return found == choices_by_name_.end() ? default_choice_ : found->second;
}

bool server_settings::use_certificates_for(std::string_view server_name, SSL* ssl) const noexcept {
  const choice& chosen = choice_for(server_name);
  if (chosen == default_choice_) return true;
  SSL_certs_clear(ssl);
  return std::ranges::all_of(chosen, [&](std::size_t index) { return credentials_[index].use_in(ssl); });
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
  server_core(certificate_source::form kind, identity first, server_options options)
      : kind_(kind), first_(std::move(first)), options_(std::move(options)) {
    load();
  }

  void load() {
    const std::lock_guard one_at_a_time(loading_);
    auto loaded = std::make_shared<const server_settings>(kind_, first_, options_);
    const std::lock_guard guard(mutex_);
    settings_.swap(loaded);
  }

  void copy_from(server_core& other) {
    if (&other == this) return;
    const std::scoped_lock both(loading_, other.loading_);
    auto source = std::tuple(other.kind_, other.first_, other.options_);
    std::tie(kind_, first_, options_) = std::move(source);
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

std::string server_context::certificate_pem() const { return core_->settings()->first().pem(); }

void server_context::reload() const { core_->load(); }

void server_context::replace_with(const server_context& other) const { core_->copy_from(*other.core_); }

}  // namespace xf::tls
