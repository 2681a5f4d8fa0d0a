#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include <xfuture/core/future.hpp>

#include "tls/src/endpoint.hpp"
#include "tls/src/pem.hpp"
#include "tls/src/self_signed.hpp"

namespace xf::tls {
namespace detail {
namespace {

char lower_case(char c) noexcept { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// All that one reading of the files gave. Immutable, and kept by the connections that began with it.
class server_settings {
 public:
  server_settings(pem_source::form kind, const identity& first, const server_options& options);

  SSL_CTX* context() const noexcept { return context_.get(); }
  const std::string& alpn() const noexcept { return alpn_; }
  const credentials& first() const noexcept { return credentials_.front(); }
  const credentials& credentials_for(std::string_view server_name) const noexcept;

 private:
  void add(pem_source::form kind, const identity& source);
  void ask_for_client_certificates(const server_options& options);

  owned_context context_ = make_context(TLS_server_method());
  std::string alpn_;
  std::vector<credentials> credentials_;
  std::map<std::string, std::size_t, std::less<>> index_by_name_;
};

class server_endpoint final : public endpoint {
 public:
  server_endpoint(std::shared_ptr<const server_settings> settings, std::string alpn)
      : endpoint(settings->context()), settings_(std::move(settings)), alpn_(std::move(alpn)) {
    SSL_set_accept_state(ssl());
  }

  static int choose_certificate(SSL* ssl, int* alert, void* /*unused*/) noexcept {
    const char* const name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    if (name == nullptr) return SSL_TLSEXT_ERR_NOACK;
    const server_settings& settings = *static_cast<server_endpoint&>(of(ssl)).settings_;
    const credentials& chosen = settings.credentials_for(name);
    if (&chosen == &settings.first() || chosen.use_in(ssl)) return SSL_TLSEXT_ERR_OK;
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

server_settings::server_settings(pem_source::form kind, const identity& first, const server_options& options)
    : alpn_(encode_alpn(options.alpn)) {
  check(SSL_CTX_set_cipher_list(context(), "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20") == 1);
  SSL_CTX_set_options(context(), SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  // Sessions live in tickets that the clients keep, so the workers share no cache, and nothing grows.
  SSL_CTX_set_session_cache_mode(context(), SSL_SESS_CACHE_OFF);
  check(SSL_CTX_set_num_tickets(context(), 1) == 1);
  constexpr std::array<unsigned char, 2> session_scope = {'x', 'f'};
  check(SSL_CTX_set_session_id_context(context(), session_scope.data(), session_scope.size()) == 1);
  SSL_CTX_set_tlsext_servername_callback(context(), server_endpoint::choose_certificate);
  SSL_CTX_set_alpn_select_cb(context(), server_endpoint::choose_protocol, nullptr);

  add(kind, first);
  credentials_.front().use_in(context());
  const owned_context trial = options.more_certificates.empty() ? nullptr : make_context(TLS_server_method());
  for (const identity& each : options.more_certificates) {
    add(kind, each);
    credentials_.back().use_in(trial.get());
  }
  ask_for_client_certificates(options);
}

void server_settings::add(pem_source::form kind, const identity& source) {
  credentials_.emplace_back(pem_source{kind, source.cert}, pem_source{kind, source.key});
  for (std::string& name : names_of(credentials_.back().certificate())) {
    std::transform(name.begin(), name.end(), name.begin(), lower_case);
    // A wildcard is filed under what follows its star.
    index_by_name_.emplace(name.substr(name.starts_with("*.") ? 1 : 0), credentials_.size() - 1);
  }
}

void server_settings::ask_for_client_certificates(const server_options& options) {
  const std::vector<owned_certificate> issuers = trust(context(), options.client_ca_file, options.client_ca_pem);
  if (issuers.empty()) return;
  for (const owned_certificate& each : issuers) check(SSL_CTX_add_client_CA(context(), each.get()) == 1);
  SSL_CTX_set_verify(context(),
                     SSL_VERIFY_PEER | (options.require_client_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                     endpoint::note_verdict);
}

const credentials& server_settings::credentials_for(std::string_view server_name) const noexcept {
  std::array<char, TLSEXT_MAXLEN_host_name> lowered;
  server_name = server_name.substr(0, lowered.size());
  std::transform(server_name.begin(), server_name.end(), lowered.begin(), lower_case);
  const std::string_view name(lowered.data(), server_name.size());
  auto found = index_by_name_.find(name);
  if (found == index_by_name_.end()) found = index_by_name_.find(name.substr(std::min(name.find('.'), name.size())));
  return found == index_by_name_.end() ? first() : credentials_[found->second];
}

}  // namespace

class server_core {
 public:
  server_core(pem_source::form kind, identity first, server_options options)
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
  pem_source::form kind_;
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

using form = detail::pem_source::form;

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
