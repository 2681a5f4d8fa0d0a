#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <mutex>

#include <xfuture/core/future.hpp>

#include "tls/src/credentials.hpp"
#include "tls/src/endpoint.hpp"
#include "tls/src/session_cache.hpp"

namespace xf::tls {
namespace detail {
namespace {

using xf::detail::counted;

std::optional<certificate_source> one_of(std::string_view name, const std::string& file, const std::string& text,
                                         const std::string& password) {
  if (!file.empty() && !text.empty()) {
    throw exception(error_kind::argument, "TLS options",
                    std::string(name).append("_file and ").append(name).append("_pem are both set"));
  }
  if (!file.empty()) return certificate_source{certificate_source::form::file, file, password};
  if (!text.empty()) return certificate_source{certificate_source::form::text, text, password};
  return std::nullopt;
}

}  // namespace

class client_core {
 public:
  explicit client_core(const client_options& options);

  /// The system's authorities take tens of milliseconds to read, so a program that never connects does not.
  SSL_CTX* ready_context() {
    const std::lock_guard guard(mutex_);
    if (lacks_system_roots_) {
      check(SSL_CTX_set_default_verify_paths(context_.get()) == 1);
      ERR_clear_error();
      lacks_system_roots_ = false;
    }
    return context_.get();
  }

  xf::detail::use_count handles;
  session_cache sessions;
  const bool verifies;

 private:
  owned_context context_ = make_context(TLS_client_method());
  std::mutex mutex_;
  bool lacks_system_roots_ = false;
};

namespace {

void expect_host(SSL* ssl, const std::string& name) {
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  check(X509_VERIFY_PARAM_set1_host(SSL_get0_param(ssl), name.data(), name.size()) == 1);
  // OpenSSL matches no wildcard where there is an underscore, though browsers do. So the wildcard is expected by its
  // own spelling, if it has two labels after the star as any other must.
  if (name.find('_') == std::string::npos || std::ranges::count(name, '.') < 2) return;
  const std::string wildcard = '*' + name.substr(name.find('.'));
  if (X509_VERIFY_PARAM_add1_host(SSL_get0_param(ssl), wildcard.data(), wildcard.size()) != 1) ERR_clear_error();
}

class client_endpoint final : public endpoint {
 public:
  client_endpoint(client_core& core, const std::string& name, const net::address& peer, const std::string& alpn)
      : endpoint(core.ready_context()), core_(&core), server_(name + ' ' + peer.text()) {
    SSL_set_connect_state(ssl());
    if (is_ip_address(name)) {
      check(X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl()), name.c_str()) == 1);
    } else if (!name.empty()) {
      expect_host(ssl(), name);
      check(SSL_set_tlsext_host_name(ssl(), name.c_str()) == 1);
    }
    if (!alpn.empty()) {
      const auto* const list = reinterpret_cast<const unsigned char*>(alpn.data());
      check(SSL_set_alpn_protos(ssl(), list, static_cast<unsigned>(alpn.size())) == 0);
    }
    // A client that offers nothing but HTTP/2 speaks it even if the server agrees to no protocol.
    SSL_set_post_handshake_auth(ssl(), alpn != "\2h2" ? 1 : 0);
    if (const auto earlier = core.sessions.take(server_)) {
      check(SSL_set_session(ssl(), earlier->session.get()) == 1);
      offered_number_ = earlier->number;
      offered_end_ = earlier->end;
    }
  }
  client_endpoint(const client_endpoint&) = delete;
  client_endpoint& operator=(const client_endpoint&) = delete;
  // Some servers close or fall silent when they are offered a session, and would do so each time.
  ~client_endpoint() override {
    if (!handshake_done_) forget_offered_session();
  }

  // RFC 8740: HTTP/2 could not tell which of its streams such a request is for.
  static int on_certificate_request(SSL* ssl, void* /*unused*/) noexcept {
    auto& self = static_cast<client_endpoint&>(of(ssl));
    if (!self.handshake_done_ || agreed_protocol(ssl) != "h2") return 1;
    self.note_refusal(
        {error_kind::protocol, "", "the server asked for a certificate after the handshake, which HTTP/2 forbids"});
    return 0;
  }

  static int keep_session(SSL* ssl, SSL_SESSION* session) noexcept {
    const auto& self = static_cast<client_endpoint&>(of(ssl));
    try {
      const std::time_t end = SSL_session_reused(ssl) == 1 ? self.offered_end_ : self.end_of_new_session();
      self.core_->sessions.put(self.server_, session, end);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next handshake is a full one instead
    }
    return 0;
  }

 private:
  void on_handshake_done() noexcept override {
    handshake_done_ = true;
    if (SSL_session_reused(ssl()) != 1) forget_offered_session();
  }
  void on_fatal_alert() noexcept override { forget_offered_session(); }

  // The server's older sessions would fare no better.
  void forget_offered_session() noexcept {
    if (offered_number_ != 0) core_->sessions.forget(server_, std::exchange(offered_number_, 0));
  }

  counted<client_core> core_;
  std::string server_;
  std::uint64_t offered_number_ = 0;  // zero if no session was offered
  std::time_t offered_end_ = 0;
  bool handshake_done_ = false;
};

// Never destroyed, so that threads may still connect while the program exits.
client_core& default_client() {
  static auto* const core = new client_core({.resume = false});
  return *core;
}

}  // namespace

client_core::client_core(const client_options& options) : verifies(options.verify) {
  SSL_CTX* const context = context_.get();
  lacks_system_roots_ = trust(context, options.ca_file, options.ca_pem).empty() && verifies;
  if (verifies) SSL_CTX_set_verify(context, SSL_VERIFY_PEER, endpoint::note_verdict);
  if (options.min_version > options.max_version) {
    throw exception(error_kind::argument, "TLS options", "min_version is above max_version");
  }
  if (options.min_version == protocol_version::tls1_3)
    check(SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1);
  if (options.max_version == protocol_version::tls1_2)
    check(SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION) == 1);

  const std::optional<certificate_source> cert =
      one_of("cert", options.cert_file, options.cert_pem, options.key_password);
  const std::optional<certificate_source> key = one_of("key", options.key_file, options.key_pem, options.key_password);
  if (key && !cert) throw exception(error_kind::argument, "TLS options", "there is a key, but no certificate");
  if (cert) credentials(*cert, key.value_or(*cert)).use_in(context);
  SSL_CTX_set_cert_cb(context, client_endpoint::on_certificate_request, nullptr);

  if (!options.resume) return;
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
  SSL_CTX_sess_set_new_cb(context, client_endpoint::keep_session);
}

void retain(client_core& core) noexcept { core.handles.add(); }

void release(client_core& core) noexcept {
  if (core.handles.drop()) delete &core;
}

std::unique_ptr<endpoint> make_client_endpoint(const std::optional<client_context>& context, std::string server_name,
                                               const net::address& peer, const std::vector<std::string>& alpn) {
  client_core& core = context ? *xf::detail::access::core_of(*context) : default_client();
  if (server_name.empty() &&
      (peer.family() == net::address_family::ipv4 || peer.family() == net::address_family::ipv6)) {
    server_name = peer.host().substr(0, peer.host().find('%'));
  }
  if (server_name.size() > 1 && server_name.ends_with('.')) server_name.pop_back();  // only DNS knows the root's dot
  if (server_name.empty() && core.verifies) {
    throw exception(error_kind::argument, "TLS options", "there is no host to verify: set server_name");
  }
  if (!server_name.empty() && !is_ip_address(server_name) && !is_host_name(server_name)) {
    throw exception(error_kind::argument, "TLS options", "server_name is neither a host name nor an IP address");
  }
  return std::make_unique<client_endpoint>(core, server_name, peer, encode_alpn(alpn));
}

}  // namespace detail

client_context::client_context(const client_options& options)
    : core_(decltype(core_)::adopt(new detail::client_core(options))) {}

}  // namespace xf::tls
