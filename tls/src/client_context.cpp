#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <mutex>

#include <xfuture/core/future.hpp>

#include "tls/src/endpoint.hpp"
#include "tls/src/pem.hpp"

namespace xf::tls {
namespace detail {
namespace {

using owned_session = owned<SSL_SESSION, SSL_SESSION_free>;
using xf::detail::counted;

/// The latest sessions, each under the name and address of its server. Any thread.
/// It keeps copies, because OpenSSL spoils the session of a connection that ends without close_notify.
class session_cache {
 public:
  void put(const std::string& server, const SSL_SESSION* session) {
    entry added{server, owned_session(checked(SSL_SESSION_dup(session)))};
    const auto same_server = [&](const entry& each) { return each.server == server; };
    const std::lock_guard guard(mutex_);
    if (std::count_if(entries_.begin(), entries_.end(), same_server) == most_for_one_server) {
      entries_.erase(std::find_if(entries_.begin(), entries_.end(), same_server));
    } else if (entries_.size() == most_sessions) {
      entries_.erase(entries_.begin());
    }
    entries_.push_back(std::move(added));
  }

  /// Null if there is none.
  owned_session take(const std::string& server) {
    const std::lock_guard guard(mutex_);
    const auto latest =
        std::find_if(entries_.rbegin(), entries_.rend(), [&](const entry& each) { return each.server == server; });
    if (latest == entries_.rend()) return nullptr;
    // A ticket of TLS 1.3 is for one use, and the server sends a new one.
    if (SSL_SESSION_get_protocol_version(latest->session.get()) < TLS1_3_VERSION) {
      return owned_session(checked(SSL_SESSION_dup(latest->session.get())));
    }
    owned_session taken = std::move(latest->session);
    entries_.erase(std::next(latest).base());
    return taken;
  }

 private:
  static constexpr std::size_t most_sessions = 256;
  static constexpr std::ptrdiff_t most_for_one_server = 16;

  struct entry {
    std::string server;
    owned_session session;
  };

  std::mutex mutex_;
  std::vector<entry> entries_;
};

std::optional<pem_source> one_of(std::string_view name, const std::string& file, const std::string& text) {
  if (!file.empty() && !text.empty()) {
    throw exception(error_kind::argument, "TLS options",
                    std::string(name).append("_file and ").append(name).append("_pem are both set"));
  }
  if (!file.empty()) return pem_source{pem_source::form::file, file};
  if (!text.empty()) return pem_source{pem_source::form::text, text};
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

class client_endpoint final : public endpoint {
 public:
  client_endpoint(client_core& core, const std::string& name, const net::address& peer, const std::string& alpn)
      : endpoint(core.ready_context()), core_(&core), server_(name + ' ' + peer.text()) {
    SSL_set_connect_state(ssl());
    if (is_ip_address(name)) {
      check(X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl()), name.c_str()) == 1);
    } else if (!name.empty()) {
      SSL_set_hostflags(ssl(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
      check(X509_VERIFY_PARAM_set1_host(SSL_get0_param(ssl()), name.data(), name.size()) == 1);
      check(SSL_set_tlsext_host_name(ssl(), name.c_str()) == 1);
    }
    if (!alpn.empty()) {
      const auto* const list = reinterpret_cast<const unsigned char*>(alpn.data());
      check(SSL_set_alpn_protos(ssl(), list, static_cast<unsigned>(alpn.size())) == 0);
    }
    if (const owned_session earlier = core.sessions.take(server_)) check(SSL_set_session(ssl(), earlier.get()) == 1);
  }

  static int keep_session(SSL* ssl, SSL_SESSION* session) noexcept {
    const auto& self = static_cast<client_endpoint&>(of(ssl));
    try {
      self.core_->sessions.put(self.server_, session);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next handshake is a full one instead
    }
    return 0;
  }

 private:
  counted<client_core> core_;
  std::string server_;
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

  const std::optional<pem_source> cert = one_of("cert", options.cert_file, options.cert_pem);
  const std::optional<pem_source> key = one_of("key", options.key_file, options.key_pem);
  if (key && !cert) throw exception(error_kind::argument, "TLS options", "there is a key, but no certificate");
  if (cert) credentials(*cert, key.value_or(*cert)).use_in(context);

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
  if (server_name.size() > 1 && server_name.ends_with('.')) server_name.pop_back();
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
