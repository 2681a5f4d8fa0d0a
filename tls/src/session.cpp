#include "tls/src/session_record.hpp"
#include "tls/src/x509.hpp"

namespace xf::tls {

detail::session_record::session_record(const SSL* ssl)
    : resumed(SSL_session_reused(ssl) == 1),
      version(SSL_get_version(ssl)),
      cipher(SSL_CIPHER_standard_name(SSL_get_current_cipher(ssl))),
      alpn(agreed_protocol(ssl)),
      peer_certificate(SSL_get1_peer_certificate(ssl)) {
  if (const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name)) server_name = name;
}

void detail::retain(session_record& record) noexcept { record.handles.add(); }

void detail::release(session_record& record) noexcept {
  if (record.handles.drop()) delete &record;
}

std::string_view session::version() const noexcept { return record_->version; }
std::string_view session::cipher() const noexcept { return record_->cipher; }
std::string_view session::alpn() const noexcept { return record_->alpn; }
std::string_view session::server_name() const noexcept { return record_->server_name; }
bool session::resumed() const noexcept { return record_->resumed; }

std::string session::peer_subject() const {
  return record_->peer_certificate != nullptr ? detail::subject_of(record_->peer_certificate.get()) : std::string();
}

std::string session::peer_certificate_pem() const {
  return record_->peer_certificate != nullptr ? detail::to_pem(record_->peer_certificate.get()) : std::string();
}

}  // namespace xf::tls
